"""Reading the console's pages as a person would."""

import html
import re

from django.test import Client

SHOP = "/projects/shop/dev"


def client_of(actor):
    client = Client()
    client.force_login(actor.user)
    return client


def text_of(response):
    """The words on the page, without its markup."""
    without_tags = re.sub(r"<[^>]*>", "", response.content.decode())
    return " ".join(html.unescape(without_tags).split())


def read(actor, address, status=200, **options):
    response = client_of(actor).get(address, **options)
    assert response.status_code == status, text_of(response)
    return text_of(response)
