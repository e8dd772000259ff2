from django.urls import re_path

from console.api.views import run_service

# Anything under the service's name, so that a mistyped call gets a Connect error and not a page.
urlpatterns = [re_path(r"^runninglake\.v1\.RunService/(?P<name>[\s\S]*)$", run_service, name="run-service")]
