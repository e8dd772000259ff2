import pytest

from tests.runs.triggers.senders import Sender, declare_payouts


@pytest.fixture
def sender(shop):
    return Sender(declare_payouts(shop).apply())
