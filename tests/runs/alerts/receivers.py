"""Real servers for channels to send to, and a scheduler's turn at a time that the test chooses."""

import email
import email.policy
import json
import socketserver
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.utils import timezone

from console.accounts.actors import CLI
from runs.alerts import sending
from runs.alerts.actions import add_channel
from runs.alerts.models import Watch
from runs.alerts.watching import look_for_incidents

SECRET = "s3cr3t-t0ken"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = self.path.split("/")[1]
        status = self.server.answer(name, message)
        if status == 200:
            self.server.received.append((name, message))
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *arguments):
        pass


class Inbox(ThreadingHTTPServer):
    """Each channel has a path of its own here."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.received = []
        self.answer = lambda name, message: 200

    def url(self, name="all"):
        return f"json://127.0.0.1:{self.server_port}/{name}/{SECRET}"

    def channel(self, name="all", now=None, **routing):
        return add_channel(name, url=self.url(name), actor=CLI, now=now or timezone.now(), **routing)

    def take(self, name="all"):
        taken = [message for to, message in self.received if to == name]
        self.received = [each for each in self.received if each[0] != name]
        return taken

    def titles(self, name="all"):
        return [message["title"] for message in self.take(name)]

    def news(self, **later):
        """The titles that a turn brings."""
        turn(**later)
        return self.titles()


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(data, policy=email.policy.default))
            self.wfile.write(b"550 no such user\r\n" if b"nobody@" in line else b"250 ok\r\n")


def mail_server():
    server = socketserver.TCPServer(("127.0.0.1", 0), Mail)
    server.received = []
    return server


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def look(now=None, **later):
    now = (now or timezone.now()) + timedelta(**later)
    Watch.objects.update(due_at=now)
    look_for_incidents(now)
    return now


def send(now):
    sending.send_messages(now)
    for sender in list(sending.senders.values()):
        sender.join()


def turn(now=None, **later):
    send(look(now, **later))
