"""The base of every form that calls an action."""

from typing import Any
from uuid import uuid4

from django import forms

from console.errors import AlreadyExists, InvalidArgument, Refusal


class ActionForm(forms.Form):
    """The action judges the values, and the form puts its refusal beside the right field."""

    def show_refusal(self, refusal: Refusal) -> None:
        problems = refusal.fields if isinstance(refusal, InvalidArgument) else {}
        for name, problem in problems.items():
            self.add_error(name if name in self.fields else None, problem)
        if not problems:
            self.add_error(None, refusal.message)


class OnceForm(ActionForm):
    """Carries an idempotency key, so that a double click acts once."""

    key = forms.CharField(widget=forms.HiddenInput, required=False, initial=uuid4)

    def __init__(self, data: Any = None, **options: Any) -> None:
        super().__init__(data.copy() if data is not None else None, **options)

    def show_refusal(self, refusal: Refusal) -> None:
        if not isinstance(refusal, AlreadyExists):
            return super().show_refusal(refusal)
        # Someone went back to a form that they had sent, and changed it.
        self.data["key"] = str(uuid4())  # type: ignore[index]
        return self.add_error(
            None, "This form was already sent with other values. Send it again to go ahead."
        )
