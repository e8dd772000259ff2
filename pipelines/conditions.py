"""What the newest commit says about a pipeline, while that commit is refused and an older one runs."""

from dataclasses import dataclass

from pipelines.models import Pipeline
from pipelines.queries import sync_state
from pipelines.spec.findings import Finding
from pipelines.spec.flows import FLOW_UNREADABLE, MODEL_DIFFERS
from pipelines.spec.plans import ListedFile

_FLOW_PROBLEMS = {MODEL_DIFFERS: "model_differs", FLOW_UNREADABLE: "flow_unreadable"}


@dataclass(frozen=True)
class Compiled:
    folder: str
    errors: list[Finding]  # in the pipeline's own folder, those about its flows first

    @property
    def reason(self) -> str:
        if not self.errors:
            return ""
        return "GeneratedFileMismatch" if self.errors[0].rule in _FLOW_PROBLEMS else "InvalidDeclaration"

    @property
    def message(self) -> str:
        return str(self.errors[0]) if self.errors else ""

    def problem_of(self, file: ListedFile) -> str:
        """An applied revision never holds a flow that is at fault, so its listing cannot say this."""
        rules = (error.rule for error in self.errors if error.file == self.folder + file.path)
        return next((_FLOW_PROBLEMS[rule] for rule in rules if rule in _FLOW_PROBLEMS), file.problem)


def compiled_condition(pipeline: Pipeline) -> Compiled:
    state, folder = sync_state(pipeline.environment), f"pipelines/{pipeline.name}/"
    findings = state.head.findings if state and state.head else []
    errors = [each for each in findings if each.severity == "error" and each.file.startswith(folder)]
    return Compiled(folder, sorted(errors, key=lambda error: error.rule not in _FLOW_PROBLEMS))
