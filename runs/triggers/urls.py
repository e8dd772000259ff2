from django.urls import include, path

from runs.triggers import receiving, views

of_a_pipeline = [
    path("", views.triggers, name="pipeline-triggers"),
    path("<trigger>/new/", views.new_endpoint, name="new-endpoint"),
    path("<trigger>/rotate/", views.rotate_secret, name="rotate-endpoint"),
    path("<trigger>/enable/", views.switch_endpoint, {"is_enabled": True}, name="enable-endpoint"),
    path("<trigger>/disable/", views.switch_endpoint, {"is_enabled": False}, name="disable-endpoint"),
    path("<trigger>/delete/", views.delete_endpoint, name="delete-endpoint"),
]

urlpatterns = [
    path("projects/<slug>/<environment_name>/pipelines/<name>/triggers/", include(of_a_pipeline)),
    path("webhooks/<endpoint_id>", receiving.webhook, name="webhook"),
]
