from django.urls import path

from console.accounts import oauth

urlpatterns = [
    path("oauth/token", oauth.issue_token, name="oauth-token"),
]
