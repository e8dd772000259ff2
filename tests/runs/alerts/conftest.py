import pytest

from tests.runs.alerts.receivers import Inbox, serving


@pytest.fixture
def inbox(home, settings):
    settings.ALERT_SOURCES = {kind: (source, 1e-6) for kind, (source, _) in settings.ALERT_SOURCES.items()}
    with serving(Inbox()) as server:
        yield server
