import pytest

from benchmarks.faults import run_with_faults


@pytest.mark.slow
def test_a_short_storm_of_faults_loses_and_doubles_nothing(production):
    verdict = run_with_faults(production, runs=16, faults=8, seed=2)
    assert verdict.problems == []
