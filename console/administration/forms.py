from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import QuerySet
from django.utils import timezone

from console.accounts.actors import Actor
from console.accounts.models import Group, User
from console.accounts.roles import SERVICE_PERMISSIONS, Permission, Role
from console.audit.models import AuditRecord
from console.forms import ActionForm
from console.projects.models import Project
from console.projects.queries import projects_where

_ORGANISATION = "*"  # no project's slug
_LIFETIMES = [("7", "7 days"), ("30", "30 days"), ("90", "90 days"), ("365", "1 year"), ("never", "Never")]
_SERVICE_PERMISSIONS = {
    Permission.RUN: "Start runs",
    Permission.READ: "Read pipelines, runs and logs",
    Permission.CANCEL: "Cancel runs",
}


def name_input(**attributes: Any) -> forms.TextInput:
    return forms.TextInput(
        {"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false", **attributes}
    )


def _password_field(autocomplete: str) -> forms.CharField:
    return forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": autocomplete}))


class PasswordForm(ActionForm):
    password = _password_field("current-password")
    new_password = _password_field("new-password")
    repeated_password = _password_field("new-password")

    def clean_repeated_password(self) -> str:
        repeated: str = self.cleaned_data["repeated_password"]
        if repeated != self.cleaned_data.get("new_password", repeated):
            raise forms.ValidationError("The two new passwords differ. Type them again.")
        return repeated


class LifetimeForm(ActionForm):
    lifetime = forms.ChoiceField(choices=_LIFETIMES, initial="90", widget=forms.RadioSelect)

    def clean_lifetime(self) -> timedelta | None:
        days = self.cleaned_data["lifetime"]
        return None if days == "never" else timedelta(days=int(days))


class TokenForm(LifetimeForm):
    name = forms.CharField(max_length=100, widget=name_input(autofocus=True))
    agent = forms.BooleanField(required=False)


class ScopeForm(ActionForm):
    """Offers the organisation and the projects, as far as the actor manages them."""

    def __init__(self, actor: Actor, data: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.projects = {project.slug: project for project in projects_where(actor, Permission.MANAGE)}
        # The widest choice comes last, so that nobody grants it by leaving the form as it was.
        scopes = [(slug, slug) for slug in self.projects]
        if actor.can(Permission.MANAGE, None):
            scopes.append((_ORGANISATION, "The whole organisation"))
        self.fields["project"] = forms.ChoiceField(choices=scopes)

    def clean_project(self) -> Project | None:
        slug = self.cleaned_data["project"]
        return None if slug == _ORGANISATION else self.projects[slug]


class RoleForm(ScopeForm):
    def __init__(self, actor: Actor, data: Any = None, *, for_group: bool = False) -> None:
        super().__init__(actor, data)
        makes_owners = actor.can_somewhere(Permission.MANAGE_OWNERS) and not for_group
        roles = [choice for choice in Role.choices if choice[0] != Role.OWNER or makes_owners]
        self.fields["role"] = forms.ChoiceField(choices=roles)


class PersonForm(RoleForm):
    username = forms.CharField(max_length=150, widget=name_input(autofocus=True))


class GrantForm(RoleForm):
    holder = forms.CharField(max_length=150, widget=name_input(list="holders"))

    def clean_holder(self) -> User | Group:
        name = self.cleaned_data["holder"]
        if not name.startswith("group:"):
            return _person_named(name)
        if group := Group.objects.filter(name=name.removeprefix("group:")).first():
            return group
        raise forms.ValidationError("There is no group of that name.")


class GroupForm(ActionForm):
    name = forms.CharField(max_length=63, widget=name_input(autofocus=True))


class MemberForm(ActionForm):
    member = forms.CharField(max_length=150, widget=name_input(list="people"))

    def clean_member(self) -> User:
        return _person_named(self.cleaned_data["member"])


class ServiceForm(ScopeForm, LifetimeForm):
    name = forms.CharField(max_length=63, widget=name_input(autofocus=True))
    permissions = forms.MultipleChoiceField(
        choices=[(permission.value, _SERVICE_PERMISSIONS[permission]) for permission in SERVICE_PERMISSIONS],
        initial=[Permission.RUN, Permission.READ],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )


def _day_field() -> forms.DateField:
    # At the calendar's very ends, a day cannot be moved to another zone.
    bounds = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(9998, 12, 31))]
    return forms.DateField(required=False, validators=bounds, widget=forms.DateInput({"type": "date"}))


class AuditFilter(forms.Form):
    actor = forms.CharField(required=False, max_length=200, widget=name_input(placeholder="Anyone"))
    action = forms.CharField(required=False, max_length=60)
    project = forms.CharField(required=False, max_length=63)
    target = forms.CharField(required=False, max_length=200, widget=name_input(placeholder="Anything"))
    since = _day_field()
    until = _day_field()

    def narrow(self, records: QuerySet[AuditRecord]) -> QuerySet[AuditRecord]:
        """Both days count whole, in the viewer's zone."""
        given = self.cleaned_data
        conditions = {
            "actor_name__iexact": given["actor"],
            "action": given["action"],
            "project": given["project"],
            "target__icontains": given["target"],
            "at__gte": given["since"] and _moment(given["since"], time.min),
            "at__lte": given["until"] and _moment(given["until"], time.max),
        }
        return records.filter(**{lookup: value for lookup, value in conditions.items() if value})


def _moment(day: date, time_of_day: time) -> datetime:
    return datetime.combine(day, time_of_day, timezone.get_current_timezone()).astimezone(UTC)


def _person_named(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    raise forms.ValidationError("Nobody has that name.")
