from django.urls import path

from runs.operations import views

urlpatterns = [path("metrics", views.metrics, name="metrics")]
