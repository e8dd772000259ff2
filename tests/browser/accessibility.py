from functools import cache
from importlib.resources import files

PHONE = {"width": 390, "height": 844}
_RUN = """async (runOnly) => (await axe.run({resultTypes: ["violations"], ...runOnly})).violations
    .filter((rule) => ["serious", "critical"].includes(rule.impact))
    .map((rule) => `${rule.id}: ${rule.nodes[0].html.slice(0, 160)} ${rule.nodes[0].failureSummary}`)"""


@cache
def _axe():
    return (files("axe_playwright_python") / "axe.min.js").read_text()


def faults_of(page):
    """What axe holds serious or critical: by every rule, then by those that theme and width can break."""
    page.evaluate(f"() => {{ {_axe()} }}")
    faults, size = page.evaluate(_RUN, {}), page.viewport_size
    page.emulate_media(color_scheme="dark")
    in_the_dark = page.evaluate(_RUN, {"runOnly": ["color-contrast", "link-in-text-block"]})
    faults += [f"dark {fault}" for fault in in_the_dark]
    page.set_viewport_size(PHONE)
    on_a_phone = page.evaluate(_RUN, {"runOnly": ["scrollable-region-focusable", "link-name", "button-name"]})
    faults += [f"phone {fault}" for fault in on_a_phone]
    if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
        faults.append("wider than a phone")
    page.set_viewport_size(size)
    page.emulate_media(color_scheme="light")
    return faults
