"""The API over one kept-alive connection."""

import http.client
import json
import sys
from typing import Any
from urllib.parse import urlsplit


class Client:
    def __init__(self, address: str, token: str, project: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(address).netloc)
        self.headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"}
        self.project = project

    def call(self, name: str, **body: Any) -> Any:
        request = json.dumps({"project": self.project, **body})
        self.connection.request("POST", f"/runninglake.v1.RunService/{name}", request, self.headers)
        response = self.connection.getresponse()
        answer = json.load(response)
        if response.status != 200:
            sys.exit(f"{name} was refused: {answer}")
        return answer
