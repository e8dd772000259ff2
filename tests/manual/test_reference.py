"""The manual against the code. Rules and settings are checked beside their own tests."""

import re
from pathlib import Path

import pytest

from tests.upgrades import surface

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    broken, from_readme = [], set()
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
            if page.name == "README.md":
                from_readme.add(target)
    assert broken == []
    assert set(PAGES) - from_readme == {ROOT / "README.md"}


def test_every_command_and_verb_is_in_the_table_of_commands():
    rows = re.findall(r"^\| (`.*?) \| ", PAGES[ROOT / "docs/commands.md"], re.MULTILINE)
    words = [set(re.findall(r"[a-z-]+", row)) for row in rows]
    commands = [line.split()[1:] for line in surface.commands() if " -" not in line]
    assert [command for command in commands if not any(row >= set(command) for row in words)] == []


def test_every_command_line_in_the_manual_has_only_flags_that_exist():
    known = set(surface.commands())
    unknown = []
    for page, text in PAGES.items():
        for line in re.findall(r"(?:^|`|\$ )headrace (?!privacy`)([a-z][^`#|\n]*)", text, re.MULTILINE):
            words, command = line.split(), "command"
            while words and words[0][0] != "-" and f"{command} {words[0]}" in known:
                command += f" {words.pop(0)}"
            flags = {word.partition("=")[0] for word in words if re.match(r"--[a-z]", word)} - {"--help"}
            is_djangos = line.startswith("check")
            if not is_djangos and (command == "command" or {f"{command} {flag}" for flag in flags} - known):
                unknown.append(f"{page.name}: {line}")
    assert unknown == []


@pytest.mark.parametrize(
    ("part", "pattern"), [(surface.yaml_fields, r"\.(\w\w+)"), (surface.api, r"^call (\w+)")]
)
def test_every_yaml_field_and_every_call_is_in_the_manual(part, pattern):
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`|\n\| [\w, ]+ \|", "\n".join(PAGES.values()), re.DOTALL))
    names = {name for line in part() for name in re.findall(pattern, line)}
    assert names - set(re.findall(r"\w+", code)) == set()
