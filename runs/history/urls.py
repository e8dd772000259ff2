from django.urls import path

from runs.history import views

urlpatterns = [path("runs/<uuid:run_id>/compare/", views.compare, name="compare-run")]
