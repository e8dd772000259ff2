from random import Random

import pytest

from pipelines.spec.plans import RetryPolicy
from pipelines.spec.retries import wait_before_retry
from tests.pipelines.spec.projects import asset, pipeline, plan_of


def policy_of(files):
    return plan_of(files).pipelines[0].assets[0].retries


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ("initialInterval: 30s, multiplier: 2, maxInterval: 10m", [30, 60, 120, 240, 480, 600]),
        ("initialInterval: 0s, multiplier: 1e308", [0] * 6),
        ("multiplier: 1e308", [30, 600, 600, 600, 600, 600]),
        ("initialInterval: 1m30.5s, multiplier: 1", [90.5] * 6),
    ],
)
def test_waits_grow_by_the_multiplier_up_to_the_cap(fields, seconds):
    policy = policy_of(pipeline(f"retries: {{maxAttempts: 7, jitter: 0, {fields}}}"))
    waits = [wait_before_retry(policy, failed, Random(0)) for failed in range(1, policy.max_attempts)]
    assert [wait.total_seconds() for wait in waits] == seconds


def test_jitter_moves_a_wait_both_ways_by_its_fraction():
    policy, random = policy_of(pipeline("retries: {initialInterval: 60s}")), Random(0)
    waits = [wait_before_retry(policy, 1, random).total_seconds() for _ in range(200)]
    assert 48 <= min(waits) < 50
    assert 70 < max(waits) <= 72


def test_the_retries_of_an_asset_replace_those_of_its_pipeline_whole():
    inherited = "retries: {maxAttempts: 5, multiplier: 3}"
    assert policy_of(asset("retries: {}", inherited)) == RetryPolicy(max_attempts=1)
    assert policy_of(asset("retries: {maxAttempts: 2}", inherited)) == RetryPolicy(max_attempts=2)
    assert policy_of(asset("timeout: 1m", inherited)) == RetryPolicy(max_attempts=5, multiplier=3)
