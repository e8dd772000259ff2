from tests.upgrades import surface


def test_nothing_that_was_released_is_gone():
    assert surface.recorded() - surface.current() == set()


def test_everything_public_is_recorded():
    assert surface.current() - surface.recorded() == set(), "Run `python -m tests.upgrades.surface`."
