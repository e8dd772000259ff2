"""The start form. A control left blank sends nothing, so that untouched differs from empty, false and 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.forms import BoundField
from django.utils import timezone

from console.forms import OnceForm
from console.preferences import zone_named
from pipelines.spec.partitions import partitions_of
from pipelines.spec.plans import Parameter, PartitionsPlan, PipelinePlan
from runs.models import Run


@dataclass(frozen=True)
class Control:
    parameter: Parameter
    field: BoundField
    send_empty: BoundField | None  # a string's way to be empty without being untouched
    bounds: str


class StartForm(OnceForm):
    """Fields are named as `start_run` names them in a refusal."""

    def __init__(self, plan: PipelinePlan, data: Any = None, *, like: Run | None = None) -> None:
        super().__init__(data)
        self.parameters = plan.parameters
        given = given_values(like) if like else {}
        for parameter in self.parameters:
            self._add_control(parameter, given.get(parameter.name))
        self.fields["assets"] = forms.MultipleChoiceField(
            choices=[(asset.name, asset.name) for asset in plan.assets],
            required=False,
            initial=like.assets if like else (),
            error_messages={"invalid_choice": "The pipeline has no asset %(value)s any more."},
        )
        if any(parameter.type == "timestamp" for parameter in self.parameters):
            own_zone = timezone.get_current_timezone_name()
            choices = [
                (zone, zone) for zone in dict.fromkeys([self.data.get("zone") or own_zone, own_zone, "UTC"])
            ]
            known = [choice for choice in choices if zone_named(choice[0]).key == choice[0]]
            self.fields["zone"] = forms.ChoiceField(choices=known, required=False, initial=own_zone)

    def ask_for_partition(self, plan: PartitionsPlan, key: str, *, now: datetime) -> None:
        partitions = partitions_of(plan)
        widget: forms.Widget
        if plan.kind == "static":
            widget = forms.Select(choices=[("", "Choose…"), *((value, value) for value in plan.values)])
            hint = "The part of each table that this run writes."
        else:
            first, last = partitions.key(0), partitions.key(max(partitions.count(now) - 1, 0))
            key = key or last
            as_date = {
                "type": "date",
                "min": first,
                "max": last,
                "step": "7" if plan.granularity == "weekly" else "1",
            }
            widget = forms.TextInput(
                as_date if plan.granularity in ("daily", "weekly") else {"autocomplete": "off"}
            )
            hint = f"{plan.granularity.capitalize()} in {plan.timezone}, from {first} to {last}."
        self.fields["partitionKey"] = forms.CharField(
            widget=widget, required=False, initial=key, help_text=hint, strip=plan.kind != "static"
        )

    @property
    def controls(self) -> list[Control]:
        return [
            Control(
                parameter,
                self[f"parameters.{parameter.name}"],
                self[f"empty.{parameter.name}"] if parameter.type == "string" else None,
                _bounds(parameter),
            )
            for parameter in self.parameters
        ]

    def clean(self) -> dict[str, Any]:
        """Adds `parameters`: what was entered, in each type's own spelling."""
        values = {}
        zone = zone_named(self.cleaned_data.get("zone") or timezone.get_current_timezone_name())
        for parameter in self.parameters:
            name = f"parameters.{parameter.name}"
            # Browsers send a line break as CR LF, whatever was typed.
            text = self.cleaned_data.get(name, "").replace("\r\n", "\n")
            try:
                if text:
                    values[parameter.name] = (
                        _with_offset(text, zone) if parameter.type == "timestamp" else text
                    )
                elif self.cleaned_data.get(f"empty.{parameter.name}"):
                    values[parameter.name] = ""
            except ValueError as error:
                self.add_error(name, str(error))
        return {**self.cleaned_data, "parameters": values}

    def _add_control(self, parameter: Parameter, given: str | None) -> None:
        name = f"parameters.{parameter.name}"
        initial = _on_the_clock(given) if given and parameter.type == "timestamp" else given or ""
        widget = _widget(parameter, self.data.get(name, "") if self.is_bound else initial)
        self.fields[name] = forms.CharField(
            widget=widget, required=False, initial=initial, strip=parameter.type != "string"
        )
        self.fields[name].help_text = "hint"  # makes Django point aria-describedby at the template's hint
        if parameter.type == "string":
            self.fields[f"empty.{parameter.name}"] = forms.BooleanField(required=False, initial=given == "")


def given_values(run: Run) -> Mapping[str, str]:
    """What was entered for a run. Defaults are left out, so that they stay defaults."""
    given = (value for value in run.parameters if value["source"] == "given" and value["value"] is not None)
    return {value["name"]: value["value"] for value in given}


def _widget(parameter: Parameter, shown: str) -> forms.Widget:
    default = parameter.default
    untouched = "Not set" if default is None else f"Default ({default})"
    limits = {name: limit for name, limit in (("min", parameter.min), ("max", parameter.max)) if limit}
    match parameter.type:
        case "boolean":
            choices = [("", untouched), ("true", "True"), ("false", "False")]
            return forms.RadioSelect(choices=choices[1:] if parameter.required else choices)
        case "enum":
            first = ("", "Choose…" if parameter.required else untouched)
            return forms.Select(choices=[first, *((value, value) for value in parameter.values)])
        case "integer" | "decimal":
            step = "1" if parameter.type == "integer" else "any"
            return forms.NumberInput({"placeholder": default or "", "step": step, **limits})
        case "date":
            return forms.TextInput({"type": "date", **limits})
        # The browser's control would drop a value that carries its own offset.
        case "timestamp" if not shown.endswith("Z"):
            return forms.TextInput({"type": "datetime-local", "step": "1"})
    attributes = {"placeholder": default or "", "autocomplete": "off", "spellcheck": "false"}
    return forms.Textarea({**attributes, "rows": "3"}) if "\n" in shown else forms.TextInput(attributes)


def _bounds(parameter: Parameter) -> str:
    limits = [
        parameter.min and parameter.max and f"From {parameter.min} to {parameter.max}.",
        parameter.min and not parameter.max and f"At least {parameter.min}.",
        parameter.max and not parameter.min and f"At most {parameter.max}.",
        parameter.scale is not None and f"Up to {parameter.scale} digits after the point.",
        parameter.max_length and f"Up to {parameter.max_length} characters.",
    ]
    return " ".join(limit for limit in limits if limit)


def _with_offset(text: str, zone: ZoneInfo) -> str:
    """What cannot be read here is passed on as it is, for `start_run` to refuse in its own words."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return text
    if moment.tzinfo:
        return text
    moment = moment.replace(tzinfo=zone)
    if _is_at_a_clock_change(moment):
        raise ValueError(f"The clocks in {zone.key} skip or repeat this time. Choose UTC and enter it there.")
    return moment.isoformat()


def _on_the_clock(text: str) -> str:
    """A stored timestamp in the viewer's zone, unless that would lose part of it."""
    try:
        local = timezone.localtime(datetime.fromisoformat(text).astimezone(UTC))
    except (ValueError, OverflowError):
        return text
    if local.microsecond or _is_at_a_clock_change(local):
        return text
    return local.replace(tzinfo=None).isoformat()


def _is_at_a_clock_change(moment: datetime) -> bool:
    return moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()
