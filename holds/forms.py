from datetime import timedelta
from typing import Any

from django import forms

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.forms import ActionForm, OnceForm
from console.projects.models import Environment
from holds.actions import LONGEST_HOLD, Scope
from pipelines.queries import declared_pipelines
from pipelines.spec.durations import parse_duration

_DURATIONS = [
    ("15m", "15 min"),
    ("1h", "1 h"),
    ("4h", "4 h"),
    ("24h", "24 h"),
    ("72h", "72 h"),
    ("other", "Other"),
]


class HoldForm(OnceForm):
    reason = forms.CharField(
        widget=forms.TextInput({"placeholder": "What is wrong?", "autocomplete": "off", "autofocus": True}),
        min_length=3,
        max_length=500,
        error_messages={"required": "Say why, so that others know when it is safe to release."},
    )
    duration = forms.ChoiceField(choices=_DURATIONS, initial="4h", widget=forms.RadioSelect)
    other_duration = forms.CharField(
        required=False, widget=forms.TextInput({"placeholder": "1h30m", "autocapitalize": "off"})
    )
    cancel_active = forms.BooleanField(required=False)

    def __init__(self, environment: Environment, actor: Actor, data: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.environment = environment
        self.pipeline_names = list(declared_pipelines(environment).values_list("name", flat=True))
        offered = {
            "pipeline": bool(self.pipeline_names),
            "environment": True,
            "project": True,
            "organisation": actor.can(Permission.HOLD_ORGANISATION, None),
        }
        self.scopes = [scope for scope, is_offered in offered.items() if is_offered]
        self.fields["scope"] = forms.ChoiceField(
            choices=[(scope, scope) for scope in self.scopes],
            initial="environment",
            error_messages={"invalid_choice": "Your role cannot hold that. Choose another scope."},
        )
        self.fields["pipeline"] = forms.ChoiceField(
            choices=lambda: [(name, name) for name in self.pipeline_names], required=False
        )

    def chosen_scope(self) -> Scope:
        """Like `chosen_duration`, it reads what the form shows, so it serves an unfinished form too.

        Raises ValueError.
        """
        wider: dict[str, Scope] = {
            "environment": self.environment,
            "project": self.environment.project,
            "organisation": None,
        }
        word = self["scope"].value()
        if word not in self.scopes:
            raise ValueError("Choose what to hold.")
        if word != "pipeline":
            return wider[word]
        name = self["pipeline"].value() or self.pipeline_names[0]
        if name not in self.pipeline_names:
            raise ValueError("Choose what to hold.")
        return self.environment.pipelines.get(name=name)

    def chosen_duration(self) -> timedelta:
        """Raises ValueError."""
        choice = self["duration"].value()
        text = self["other_duration"].value() if choice == "other" else choice
        duration = parse_duration((text or "").replace(" ", "").replace("min", "m"))
        if not timedelta(seconds=1) <= duration <= LONGEST_HOLD:
            raise ValueError("A hold lasts from 1 second to 72 hours.")
        return duration

    def clean(self) -> None:
        if self.cleaned_data.get("scope") == "pipeline" and self.cleaned_data.get("pipeline") == "":
            self.add_error("pipeline", "Choose the pipeline to hold.")
        try:
            self.chosen_duration()
        except ValueError as error:
            self.add_error("duration", str(error))


class ReleaseForm(ActionForm):
    reason = forms.CharField(required=False, max_length=500, widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, actor: Actor, data: Any = None) -> None:
        super().__init__(data)
        if not actor.stepped_up:
            self.fields["password"] = forms.CharField(
                strip=False,
                widget=forms.PasswordInput({"autocomplete": "current-password"}),
                error_messages={"required": "Enter your password to release the hold."},
            )
