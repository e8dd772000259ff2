from typing import Any

from django import forms

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.forms import ActionForm
from console.projects.queries import visible_environments
from runs.alerts.models import Channel, Kind
from runs.alerts.queries import get_scope

_WORD = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


class ChannelForm(ActionForm):
    name = forms.CharField(widget=forms.TextInput(_WORD), error_messages={"required": "Give it a name."})
    # Never sent back, even with the form's errors.
    url = forms.CharField(
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        error_messages={"required": "Enter the service's URL."},
    )
    pipeline = forms.CharField(required=False, widget=forms.TextInput(_WORD))
    owner = forms.CharField(required=False, widget=forms.TextInput(_WORD))
    kinds = forms.MultipleChoiceField(
        choices=Kind.choices,
        initial=Kind.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one kind."},
    )

    def __init__(self, actor: Actor, data: Any, channel: Channel | None = None) -> None:
        super().__init__(data, initial=_values_of(channel) if channel else None)
        self._actor = actor
        self.fields["url"].required = channel is None
        scopes = {"*": "The whole organisation"} if actor.can(Permission.MANAGE, None) else {}
        for environment in visible_environments(actor).filter(actor.holds(Permission.MANAGE, "project")):
            scopes[environment.project.slug] = f"{environment.project}, every environment"
            scopes[str(environment)] = str(environment)
        self.fields["scope"] = forms.ChoiceField(choices=list(scopes.items()))

    def clean(self) -> None:
        if self.cleaned_data.get("pipeline") and "/" not in self.cleaned_data.get("scope", "/"):
            self.add_error("pipeline", "Choose the pipeline's environment under Where, or leave this empty.")

    def arguments(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        path = "/".join(filter(None, [values["scope"].strip("*"), values.pop("pipeline")]))
        return {**values, "scope": get_scope(self._actor, path)}


def _values_of(channel: Channel) -> dict[str, Any]:
    return {
        "name": channel.name,
        "scope": str(channel.environment or channel.project or "*"),
        "pipeline": str(channel.pipeline or ""),
        "owner": channel.owner,
        "kinds": channel.kinds or Kind.values,
    }
