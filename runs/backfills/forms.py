from datetime import datetime
from typing import Any

from django import forms

from pipelines.models import Pipeline
from pipelines.spec.partitions import partitions_of
from pipelines.spec.plans import PartitionsPlan
from runs.backfills.checking import MOST_CONCURRENT, usual_limit
from runs.backfills.models import Backfill
from runs.backfills.selection import Selection
from runs.backfills.standings import declared_partitions
from runs.forms import StartForm

_SUGGESTED_PARTITIONS = 30
_ONLY = [("", "All"), ("missing", "Missing"), ("failed", "Failed"), ("failed,missing", "Missing or failed")]


class BackfillForm(StartForm):
    """The start form's parameters, and which partitions. Fields are named as a refusal names them."""

    def __init__(self, pipeline: Pipeline, data: Any, *, like: Backfill | None, now: datetime) -> None:
        super().__init__(pipeline.plan, data)
        self._plan = plan = declared_partitions(pipeline)
        self.fields = {name: field for name, field in self.fields.items() if "." in name or name == "zone"}
        for parameter in self.parameters:
            self._add_control(parameter, like.parameters.get(parameter.name) if like else None)
        selection = Selection(**like.selection) if like else _suggestion(plan, now)
        for name, key in (("from", selection.first), ("to", selection.last)):
            self.fields[name] = forms.CharField(required=False, initial=key, widget=_key_widget(plan))
        self.fields["partitionKeys"] = forms.CharField(
            required=False,
            initial="\n".join(selection.keys),
            widget=forms.Textarea({"rows": "4", "spellcheck": "false", "class": "mono"}),
        )
        self.fields["only"] = forms.ChoiceField(
            choices=_ONLY,
            required=False,
            initial=",".join(sorted(set(selection.only))),
            widget=forms.RadioSelect,
        )
        self.fields["maxConcurrent"] = forms.IntegerField(
            required=False,
            initial=like.max_concurrent if like else usual_limit(pipeline),
            widget=forms.NumberInput({"min": "1", "max": str(MOST_CONCURRENT)}),
        )

    @property
    def selection(self) -> Selection:
        """Keys take the place of the range, which the form always fills in."""
        values = self.cleaned_data
        only = values["only"].split(",") if values["only"] else []
        # A static key may hold a space or a comma.
        text = values["partitionKeys"]
        keys = text.splitlines() if self._plan.kind == "static" else text.replace(",", " ").split()
        if keys:
            return Selection(keys=[key for key in keys if key], only=only)
        return Selection(values["from"], values["to"], only=only)


def _suggestion(plan: PartitionsPlan, now: datetime) -> Selection:
    partitions = partitions_of(plan)
    count = partitions.count(now)
    first = 0 if plan.kind == "static" else max(count - _SUGGESTED_PARTITIONS, 0)
    return Selection(partitions.key(first), partitions.key(count - 1)) if count else Selection()


def _key_widget(plan: PartitionsPlan) -> forms.Widget:
    if plan.kind == "static":
        return forms.Select(choices=[(key, key) for key in plan.values])
    first = partitions_of(plan).key(0)
    attributes = {
        "hourly": {"placeholder": first, "autocomplete": "off", "spellcheck": "false"},
        "daily": {"type": "date", "min": first},
        "weekly": {"type": "date", "min": first, "step": "7"},
        "monthly": {"type": "month", "min": first, "placeholder": first},
    }
    return forms.TextInput(attributes[plan.granularity])
