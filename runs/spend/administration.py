"""The Admin page of rates."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from console.accounts.roles import Permission
from console.administration.pages import form_view, posted, refusal_shown_on, show
from console.forms import ActionForm
from console.pages import PageRequest
from runs.spend.actions import set_rates
from runs.spend.rates import DEFAULT_RATES, current_rates, plain

_NAMES = {"duckdb": "DuckDB", "spark": "Spark"}


class RatesForm(ActionForm):
    def __init__(self, data: Any = None) -> None:
        super().__init__(data)
        for engine, rate in current_rates().items():
            self.fields[engine] = forms.CharField(
                label=_NAMES[engine],
                help_text=f"US dollars for one core for one hour. The default is {DEFAULT_RATES[engine]}.",
                initial=plain(rate),
                widget=forms.TextInput({"inputmode": "decimal", "autocomplete": "off"}),
                error_messages={"required": "Enter a rate. 0 makes the engine free."},
            )


@form_view
def rates(request: PageRequest) -> HttpResponse:
    request.actor.require(Permission.MANAGE, None)
    form = RatesForm(posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            set_rates(form.cleaned_data, actor=request.actor, now=request.now)
            messages.success(request, "Rates saved.")
            return redirect("rates")
    return show(request, "rates", form=form)


urlpatterns = [path("", rates, name="rates")]
