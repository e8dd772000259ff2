"""From a sample file to the declarations that load files like it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from console.errors import InvalidArgument, NotFound
from pipelines.plane.failures import TaskFailed
from pipelines.plane.loading.areas import INCOMING
from pipelines.plane.records.inference import Inference, infer
from pipelines.scaffolding import NewAsset, NewResource, Scaffold, check_table_name, level_from, scaffold
from pipelines.spec.compiler import compile_project
from pipelines.spec.load_plans import LoadPlan
from pipelines.spec.names import layer_of

_SERIAL = re.compile(r"[-_ .(]*[0-9](?:[-_ .0-9()]|T(?=[0-9]))*")  # a date, a time or a counter
_ANY_SERIAL = "[-_ .0-9T()]*"


@dataclass(frozen=True)
class Wishes:
    """What the user has said. The rest comes from the file and its name."""

    table: str = ""
    volume: str = ""
    pipeline: str = ""
    format: str = ""
    options: Mapping[str, object] = field(default_factory=dict)  # as YAML spells them
    widths: Sequence[int] = ()


@dataclass(frozen=True)
class Declared:
    scaffold: Scaffold
    inference: Inference
    pipeline: str
    incoming: Path | None  # where to put files. None for a volume that is kept elsewhere

    def write(self) -> list[str]:
        """Returns what to tell the user."""
        told = self.scaffold.write()
        if self.incoming:
            with suppress(OSError):  # the first run says what is wrong with the volume
                self.incoming.mkdir(parents=True, exist_ok=True)
        return told


def declare_load(folder: Path, sample: Path, wishes: Wishes) -> Declared:
    if not sample.is_file():
        raise NotFound(f"There is no file {sample}. Check the path.")
    if wishes.widths and wishes.format not in ("", "fixed"):
        raise InvalidArgument("--widths is for fixed-width files. Leave it out, or --format.")
    stem, extension = _split(sample.name)
    table = wishes.table or f"bronze.{level_from(_SERIAL.sub(' ', stem))}"
    check_table_name(table)
    volume = wishes.volume or f"{layer_of(table)}.files.landing"
    pipeline = wishes.pipeline or level_from(f"load {table.rpartition('.')[2]}").replace("_", "-")
    known = {"volume": volume, "pattern": _pattern(stem, extension), "options": dict(wishes.options)}
    load = _compiled(known).model_copy(update={"format": "fixed" if wishes.widths else wishes.format})
    try:
        inference = infer(sample, load, wishes.widths)
    except TaskFailed as failure:
        raise InvalidArgument(as_flags(failure.message)) from None
    except OSError as error:
        raise InvalidArgument(f"Cannot read {sample}: {error.strerror or error}.") from None
    asset = NewAsset(
        table, inference.columns, {"materialization": "append", "load": _spelled(inference.load)}
    )
    landing = NewResource("Volume", volume, {"path": f"data/{volume.replace('.', '/')}"})
    made = scaffold(folder, pipeline, [asset], [landing])
    incoming = folder / landing.spec["path"] / INCOMING
    return Declared(
        made, inference, pipeline, incoming if landing.path in made.files or incoming.is_dir() else None
    )


def as_flags(message: str) -> str:
    """A load's remedy names a key, which here is a flag."""
    flagged = re.sub(r"\boptions\.(?=[a-z])", "--option ", message)
    return re.sub(r"\b([Ss]et) format\b", r"\1 --format", flagged)


def _split(name: str) -> tuple[str, str]:
    bare = Path(name[:-3] if name.endswith(".gz") else name)
    return bare.stem, bare.suffix


def _pattern(stem: str, extension: str) -> str:
    """The same name with any other date or number, gzipped or not."""
    words = _SERIAL.split(stem)
    quoted = [re.sub(r"[\\.+*?()|[\]{}^$]", r"\\\g<0>", word) for word in (*words, extension)]
    return _ANY_SERIAL.join(quoted[:-1]) + (_ANY_SERIAL if words[-1] else "") + quoted[-1] + r"(\.gz)?"


def _compiled(load: Mapping[str, Any]) -> LoadPlan:
    """The user's options, judged as they would be in a pipeline.yaml."""
    asset = {"name": "sample.sample", "materialization": "append", "load": load}
    resources = [NewResource("Pipeline", "sample", {"routing": {"format": "iceberg"}, "assets": [asset]})]
    if len(load["volume"].split(".")) == 3:
        resources.append(NewResource("Volume", load["volume"]))
    compilation = compile_project({each.path: each.text.encode() for each in resources})
    if compilation.plan is None:
        raise InvalidArgument(" ".join(f"{each.message} {each.remedy}" for each in compilation.findings))
    plan = compilation.plan.pipelines[0].assets[0].load
    assert plan
    return plan


def _spelled(load: LoadPlan) -> dict[str, Any]:
    def respell(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                "from" if key == "source" else to_camel(key): respell(each) for key, each in value.items()
            }
        return list(map(respell, value)) if isinstance(value, list) else value

    return respell(load.model_dump(mode="json", exclude_defaults=True))
