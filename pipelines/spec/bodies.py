"""What an asset runs, as text for a person to read."""

from dataclasses import dataclass

import yaml
from pydantic.alias_generators import to_camel

from pipelines.spec.plans import AssetPlan


@dataclass(frozen=True)
class Body:
    language: str
    extension: str
    file: str  # relative to the pipeline's folder; empty for what pipeline.yaml holds
    text: str


def body_of(asset: AssetPlan) -> Body:
    if asset.code:
        return Body("Python", "py", asset.code.file, asset.code.source)
    if source := asset.load or asset.extract:
        declared = _as_declared(source.model_dump(mode="json", exclude_defaults=True))
        text = yaml.safe_dump(declared, sort_keys=False, allow_unicode=True)
        return Body("Load" if asset.load else "Extract", "yaml", "", text)
    return Body("SQL", "sql", asset.sql_file, asset.sql)


def _as_declared(value: object) -> object:
    if isinstance(value, dict):
        return {
            "from" if key == "source" else to_camel(key): _as_declared(part) for key, part in value.items()
        }
    return [_as_declared(part) for part in value] if isinstance(value, list) else value
