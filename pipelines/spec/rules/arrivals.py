"""Who expects which files in a volume, so that a load can tell its own from another's and from a stray."""

from collections.abc import Sequence

from pipelines.spec.plans import Surroundings
from pipelines.spec.rules.scope import PipelineScope
from pipelines.spec.schema.surroundings import StorageRuleSpec


def with_expected_files(
    surroundings: Surroundings, pipelines: Sequence[PipelineScope], rules: Sequence[StorageRuleSpec]
) -> Surroundings:
    loads: dict[str, dict[str, str | None]] = {}
    for pipeline in pipelines:
        for asset in pipeline.spec.assets:
            if (load := asset.load) is None or load.volume not in surroundings.volumes:
                continue
            others = loads.setdefault(load.volume, {})
            for table, pattern in others.items():
                is_refused = load.pattern is None and load.wrote("pattern")
                if (None in (pattern, load.pattern) or pattern == load.pattern) and not is_refused:
                    pipeline.report.error(
                        load.at("pattern" if load.wrote("pattern") else "volume"),
                        "load-pattern-shared",
                        f"{table} loads the same files of {load.volume}, and a file goes to one table.",
                        "Give each load a pattern of its own, or fill one table from the other in SQL.",
                    )
                    break
            others[asset.name] = load.pattern
    volumes = {
        name: surroundings.volumes[name].model_copy(
            update={"loads": own, "watched": tuple(rule.pattern for rule in rules if rule.volume == name)}
        )
        for name, own in loads.items()
    }
    return surroundings.model_copy(update={"volumes": surroundings.volumes | volumes})
