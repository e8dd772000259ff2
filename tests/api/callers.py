"""Calling the API through Django's test client, as one caller or another."""

import json

from django.test import Client
from django.utils import timezone

from console.accounts import tokens
from console.accounts.actors import CLI
from console.accounts.roles import SERVICE_PERMISSIONS
from console.accounts.sessions import step_up
from tests.servers import PASSWORD

PATH = "/runninglake.v1.RunService/"


class Caller:
    def __init__(self, secret=None):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        self.client = Client(enforce_csrf_checks=True, headers=headers)
        self.headers = {}

    @classmethod
    def with_token(cls, actor, **options):
        return cls(tokens.create_token(actor.user, name="tests", actor=CLI, now=timezone.now(), **options)[1])

    @classmethod
    def service(cls, project, permissions=SERVICE_PERMISSIONS, name="ci"):
        _, secret = tokens.create_service_principal(
            name, project=project, permissions=permissions, actor=CLI, now=timezone.now()
        )
        return cls(secret)

    @classmethod
    def signed_in(cls, actor, *, stepped_up=False):
        caller = cls()
        caller.client.force_login(actor.user, backend="django.contrib.auth.backends.ModelBackend")
        request = caller.client.get("/", follow=True).wsgi_request
        caller.headers = {"X-CSRFToken": caller.client.cookies["headrace_csrf"].value}
        if stepped_up:
            step_up(request, PASSWORD, now=timezone.now())
            request.session.save()
        return caller

    def send(self, call, body, content_type="application/json", **headers):
        body = json.dumps(body) if isinstance(body, dict) else body
        return self.client.generic("POST", PATH + call, body, content_type, headers=self.headers | headers)

    def call(self, call, /, **fields):
        """The answer to a call that must succeed. The project is the shop unless another is given."""
        response = self.send(call, {"project": "shop", **fields})
        assert response.status_code == 200, response.content
        return response.json()

    def refusal(self, call, /, **fields):
        return Refusal(self.send(call, {"project": "shop", **fields}))

    def pages(self, call, items, /, **fields):
        token = ""
        while True:
            page = self.call(call, **fields, pageToken=token)
            yield page.get(items, [])
            if not (token := page.get("nextPageToken")):
                return


class Refusal:
    def __init__(self, response):
        assert response.status_code != 200, response.content
        assert response["Content-Type"] == "application/json", response.content
        body = response.json()
        self.status, self.reason = response.status_code, response["rl-error-reason"]
        self.code, self.message, self.details = body["code"], body["message"], body.get("details", [])
        self.text = response.content.decode()
        self.fields = [
            violation["field"] for detail in self.details for violation in detail["debug"]["fieldViolations"]
        ]
