from django.urls import include, path

from runs.streams import views

in_environment = [
    path("", views.streams, name="streams"),
    path("<name>/", views.stream, name="stream"),
    path("<name>/start/", views.set_wanted, {"wanted": True}, name="start-stream"),
    path("<name>/stop/", views.set_wanted, {"wanted": False}, name="stop-stream"),
]

urlpatterns = [path("projects/<slug>/<environment_name>/streams/", include(in_environment))]
