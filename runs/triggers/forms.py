from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django import forms

from console.accounts.models import ServicePrincipal
from console.forms import ActionForm


class EndpointForm(ActionForm):
    service = forms.CharField(required=False, widget=forms.Select)

    def __init__(self, services: Sequence[ServicePrincipal], data: Any) -> None:
        super().__init__(data)
        existing = [(service.name, service.name) for service in services]
        self.fields["service"].widget.choices = [("", "A new one, for this endpoint only"), *existing]


class RotationForm(ActionForm):
    replacing = forms.IntegerField(widget=forms.HiddenInput)
    overlap = forms.TypedChoiceField(
        choices=[
            (0, "Stops at once"),
            (1, "Works for 1 hour"),
            (24, "Works for 24 hours"),
            (168, "Works for 7 days"),
        ],
        coerce=lambda hours: timedelta(hours=int(hours)),
        initial=24,
    )
