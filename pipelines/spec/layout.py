"""What each file of a project declares, which its path alone decides."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from pipelines.spec.findings import Place, Report
from pipelines.spec.names import LEVEL, LEVEL_RULE, reserved_level
from pipelines.spec.tree import MAX_FILE_BYTES, folder_meant_by, is_yaml

PIPELINE_FILE = "pipeline.yaml"

# Each folder's kind, how many levels a name has there, and where such a file goes.
_FOLDERS = {
    "layers": ("Layer", (1,), "layers/<layer>.yaml"),
    "tables": ("Table", (2, 3), "tables/<layer>/<table>.yaml or tables/<layer>/<schema>/<table>.yaml"),
    "volumes": ("Volume", (3,), "volumes/<layer>/<schema>/<volume>.yaml"),
    "connections": ("Connection", (1,), "connections/<name>.yaml"),
    "storagerules": ("StorageRule", (1,), "storagerules/<name>.yaml"),
    "environments": ("Environment", (1,), "environments/<name>.yaml"),
}
_PIPELINE_PATH = f"pipelines/<name>/{PIPELINE_FILE}"
_API_GROUP = b"runninglake.io"
_FOLDERS_WITH_OTHER_YAML = ("files", "flows", "tests")


@dataclass(frozen=True)
class Declaration:
    kind: str
    name: str  # in full, with its layer and schema
    path: str
    folder: Mapping[str, bytes] = field(
        default_factory=dict
    )  # a pipeline's other files, by their paths there


def find_declarations(files: Mapping[str, bytes], report: Report) -> list[Declaration]:
    declarations = []
    folders: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for path in sorted(files):
        top, *rest = path.split("/")
        if len(files[path]) > MAX_FILE_BYTES:
            message = f"The file is over {MAX_FILE_BYTES // 2**20} MiB."
            report.error(Place(path), "file-too-big", message, "Split it, or keep it outside the project.")
        if top == "pipelines" and len(rest) > 1:
            folders[rest[0]]["/".join(rest[1:])] = files[path]
        elif top in _FOLDERS:
            kind, depths, proper_path = _FOLDERS[top]
            levels = path.removesuffix(".yaml").split("/")[1:]
            if path.endswith(".yaml") and len(levels) in depths:
                declarations.append(Declaration(kind, ".".join(levels), path))
                _check_name(declarations[-1], levels, report)
            else:
                _report_misplaced(path, proper_path, report)
        elif rest and (meant := folder_meant_by(top)) not in (top, None):
            # A folder such as environment/ may be another tool's.
            if _API_GROUP in files[path]:
                message = f"Nothing is read from the folder {top}/."
                report.error(Place(path), "file-misplaced", message, f"Rename it to {meant}/.")
        elif is_yaml(path):
            _report_misplaced(path, _PIPELINE_PATH, report)

    for name, folder in folders.items():
        _check_folder(name, folder, report)
        if folder.pop(PIPELINE_FILE, None) is not None:
            declarations.append(Declaration("Pipeline", name, f"pipelines/{name}/{PIPELINE_FILE}", folder))
            _check_name(declarations[-1], [name], report)

    if not declarations and not report.findings:
        remedy = f"Add {_PIPELINE_PATH}, or write a sample project with `headrace init`."
        report.error(Place("pipelines"), "project-empty", "The project declares nothing.", remedy)
    return declarations


def find_cases(pipeline: str, folder: Mapping[str, bytes], report: Report) -> list[Declaration]:
    cases = []
    for path in folder:
        top, _, rest = path.partition("/")
        if top != "tests" or not is_yaml(path):
            continue
        if "/" in rest or not rest.endswith(".yaml"):
            proper_path = f"pipelines/{pipeline}/tests/<case>.yaml, or under files/ if it is data"
            _report_misplaced(f"pipelines/{pipeline}/{path}", proper_path, report)
        else:
            cases.append(Declaration("Case", rest.removesuffix(".yaml"), f"pipelines/{pipeline}/{path}"))
            _check_name(cases[-1], [cases[-1].name], report)
    return cases


def _check_folder(name: str, folder: Mapping[str, bytes], report: Report) -> None:
    misplaced = [
        path
        for path in folder
        if is_yaml(path) and path != PIPELINE_FILE and path.partition("/")[0] not in _FOLDERS_WITH_OTHER_YAML
    ]
    for path in misplaced:
        _report_misplaced(
            f"pipelines/{name}/{path}", f"{_PIPELINE_PATH}, or under files/ if it is data", report
        )
    if PIPELINE_FILE not in folder and not misplaced:
        report.error(
            Place(f"pipelines/{name}/{min(folder)}"),
            "pipeline-file-missing",
            f"The folder pipelines/{name} has no {PIPELINE_FILE}.",
            "Add one, or move the folder out of pipelines/.",
        )


def _check_name(declaration: Declaration, levels: list[str], report: Report) -> None:
    place = Place(declaration.path)
    for level in levels:
        if not LEVEL.fullmatch(level):
            report.error(place, "name-invalid", f"'{level}' is not a valid name.", f"Use {LEVEL_RULE}.")
    if declaration.kind in ("Layer", "Table") and (reserved := reserved_level(declaration.name)):
        report.error(
            place, "name-reserved", f"The engine keeps {reserved} for itself.", "Choose another name."
        )


def _report_misplaced(path: str, proper_path: str, report: Report) -> None:
    report.error(
        Place(path), "file-misplaced", "Nothing is read from this path.", f"Move it to {proper_path}."
    )
