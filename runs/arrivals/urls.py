from django.urls import include, path

from runs.arrivals.views import loads, volumes

of_an_environment = [
    path("", volumes.volumes, name="volumes"),
    path("<name>/", volumes.volume_files, name="volume"),
    path("<name>/loads/", loads.volume_loads, name="volume-loads"),
    path("<name>/rules/", volumes.volume_rules, name="volume-rules"),
    path("<name>/upload/", volumes.upload, name="volume-upload"),
    path("<name>/replay/", volumes.replay, name="volume-replay"),
]

urlpatterns = [
    path("projects/<slug>/<environment_name>/volumes/", include(of_an_environment)),
    path("runs/<uuid:run_id>/loads/<table>/", loads.load, name="load"),
]
