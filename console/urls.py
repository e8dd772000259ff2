from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from console import error_pages, views
from console.accounts.forms import SignInForm
from console.accounts.throttling import remembering_the_browser

sign_in = LoginView.as_view(
    template_name="accounts/sign_in.html", authentication_form=SignInForm, redirect_authenticated_user=True
)

urlpatterns = [
    path("", views.home, name="home"),
    path("sign-in/", remembering_the_browser(sign_in), name="sign-in"),
    path("sign-out/", LogoutView.as_view(next_page="sign-in"), name="sign-out"),
    path("theme/", views.choose_theme, name="theme"),
    path("notices/", views.notices, name="notices"),
    path("projects/<slug>/<environment_name>/", views.environment_home, name="environment"),
    path("projects/<slug>/<environment_name>/notices/", views.notices, name="notices"),
    path("", include("console.health")),
    path("", include("console.api.urls")),
    path("", include("console.administration_urls")),
    path("", include("pipelines.urls")),
    path("", include("pipelines.tables.urls")),
    path("", include("runs.urls")),
    path("", include("runs.schedules.urls")),
    path("", include("runs.backfills.urls")),
    path("", include("runs.triggers.urls")),
    path("", include("runs.arrivals.urls")),
    path("", include("runs.streams.urls")),
    path("", include("runs.alerts.urls")),
    path("", include("runs.overview.urls")),
    path("", include("runs.history.urls")),
    path("", include("runs.operations.urls")),
    path("", include("pipelines.tables.lineage.urls")),
    path("", include("holds.urls")),
]

handler400 = error_pages.bad_request
handler403 = error_pages.forbidden
handler404 = error_pages.not_found
handler500 = error_pages.server_error
