from django.urls import URLPattern, URLResolver, include, path

from console.accounts import oauth
from console.administration import account, audit, groups, pages, people, roles, services

admin: list[URLPattern | URLResolver] = [
    path("", pages.first_tab, name="admin"),
    path("people/", people.people, name="people"),
    path("people/new/", people.new_person, name="new-person"),
    path("people/<int:user_id>/", people.person, name="person"),
    path("people/<int:user_id>/password/", people.reset_password, name="reset-password"),
    path("people/<int:user_id>/disable/", people.disable, name="disable-person"),
    path("people/<int:user_id>/enable/", people.enable, name="enable-person"),
    path("groups/", groups.groups, name="groups"),
    path("groups/new/", groups.new_group, name="new-group"),
    path("groups/<int:group_id>/", groups.group, name="group"),
    path("groups/<int:group_id>/delete/", groups.delete_group, name="delete-group"),
    path("groups/<int:group_id>/members/<int:user_id>/remove/", groups.remove_member, name="remove-member"),
    path("roles/", roles.roles, name="roles"),
    path("roles/<int:grant_id>/revoke/", roles.revoke, name="revoke-role"),
    path("services/", services.services, name="services"),
    path("services/new/", services.new_service, name="new-service"),
    path("services/<int:service_id>/", services.service, name="service"),
    path("services/<int:service_id>/secrets/new/", services.new_secret, name="new-secret"),
    path("services/<int:service_id>/delete/", services.delete_service, name="delete-service"),
    path("projects/", include("pipelines.administration")),
    path("workers/", include("runs.administration")),
    path("rates/", include("runs.spend.administration")),
    path("audit/", audit.audit_log, name="audit"),
    path("audit/export/", audit.export, name="audit-export"),
]

urlpatterns = [
    path("oauth/token", oauth.issue_token, name="oauth-token"),
    path("account/", account.account, name="account"),
    path("account/password/", account.change_password, name="change-password"),
    path("account/tokens/new/", account.new_token, name="new-token"),
    path("tokens/<int:token_id>/revoke/", account.revoke_token, name="revoke-token"),
    path("admin/", include(admin)),
]
