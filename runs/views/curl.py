"""A start form's values as the same call to the API."""

import json
import shlex
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from pipelines.models import Pipeline


def start_as_curl(request: HttpRequest, pipeline: Pipeline, entered: dict[str, Any]) -> str:
    body = {
        "project": pipeline.environment.project.slug,
        "environment": pipeline.environment.name,
        "pipeline": pipeline.name,
        **{name: entered[name] for name in ("partitionKey", "parameters", "assets") if entered.get(name)},
    }
    address = request.build_absolute_uri(reverse("run-service", args=["StartRun"]))
    return " \\\n  ".join(
        [
            f"curl {shlex.quote(address)}",
            '-H "Authorization: Bearer $HEADRACE_TOKEN"',
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(json.dumps(body))}",
        ]
    )
