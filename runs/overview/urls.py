from django.urls import path

from runs.overview import views

urlpatterns = [
    path("search/", views.search, name="search"),
    path("projects/<slug>/<environment_name>/overview/", views.overview, name="overview"),
    path("projects/<slug>/<environment_name>/logs/", views.log_search, name="log-search"),
]
