from django.urls import path

from holds import views

urlpatterns = [
    path("holds/", views.holds, name="holds"),
    path("holds/<uuid:hold_id>/", views.hold, name="hold"),
    path("projects/<slug>/<environment_name>/hold/", views.place, name="place-hold"),
]
