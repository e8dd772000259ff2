from django.urls import include, path

from runs.alerts.views import channels, incidents

admin = [
    path("", channels.channels, name="channels"),
    path("new/", channels.new_channel, name="new-channel"),
    path("<int:channel_id>/", channels.channel, name="channel"),
    path("<int:channel_id>/change/", channels.change_channel, name="change-channel"),
    path("<int:channel_id>/test/", channels.send_test, name="test-channel"),
    path("<int:channel_id>/delete/", channels.delete_channel, name="delete-channel"),
]

urlpatterns = [
    path("incidents/", incidents.incidents, name="incidents"),
    path("incidents/<int:incident_id>/", incidents.incident, name="incident"),
    path("admin/channels/", include(admin)),
]
