import asyncio
import time
from email.utils import formatdate

import pytest

from monitor.providers.policy import CallSettings, Policy, retry_after, status_error
from monitor.providers.prices import listed_cost
from monitor.records import Usage
from tests.projects import right, value
from tests.servers import in_turn


def slow(seconds):
    async def handler(call):
        await asyncio.sleep(seconds)
        return right(call)

    return handler


def test_passing_faults_are_retried(project, serve):
    server = serve(in_turn((429, "slow down", {"Retry-After": "2000000"}), (503, "busy"), right))
    project.http(server, max_retry_wait=0.01)
    project.suite(1)
    assert (value(project.run()), len(server.calls)) == (1, 3)


@pytest.mark.parametrize(("reply", "calls"), [((500, "boom"), 3), ((400, "bad"), 1), (slow(30), 3)])
def test_a_lasting_fault_is_an_error_and_not_a_zero(project, serve, reply, calls):
    server = serve(in_turn(reply))
    project.http(server, retries=2, timeout=0.3)
    project.suite(1)
    run = project.run(code=4)
    assert (run["errors"], len(server.calls), value(run, "answered")) == (1, calls, 0)
    assert run["metrics"]["exact_match"] == {"value": None, "low": None, "high": None, "n": 0}


def test_waits_grow_with_jitter_up_to_the_cap():
    policy = Policy(CallSettings(retry_wait=1, max_retry_wait=10))
    third = {policy.wait(3, None) for _ in range(50)}
    assert len(third) == 50 and min(third) >= 2 and max(third) <= 4
    assert policy.wait(9, None) == policy.wait(1, 1e6) == 10
    assert 5 <= policy.wait(1, 5) <= 6


def test_retry_after_in_both_forms():
    assert (retry_after("7"), retry_after("soon"), retry_after("-1")) == (7, None, 0)
    assert retry_after(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=30)


def test_a_wait_in_milliseconds_comes_first():
    waits = [status_error(429, "", {"retry-after-ms": ms, "retry-after": "2"}).retry_after for ms in ("1250", "soon")]
    assert waits == [1.25, 2]


def test_concurrency_is_used_and_never_exceeded(project, serve):
    server = serve(slow(0.1))
    project.http(server, concurrency=3)
    project.suite(12)
    project.run()
    assert server.most_in_flight == 3


def test_the_rate_limit_spaces_calls(project, serve):
    project.http(serve(right), requests_per_minute=600)
    project.suite(6)
    started = time.monotonic()
    project.run()
    assert time.monotonic() - started >= 0.5


def test_concurrent_calls_share_an_hourly_price(project, serve):
    project.http(serve(slow(0.3)), concurrency=8, price={"per_hour": 3600})
    project.suite(8)
    seconds_charged = project.run()["cost"]["pipeline_usd"]
    [[longest, all_together]] = project.sql("SELECT max(latency), sum(latency) FROM answers")
    assert longest * 0.99 <= seconds_charged <= all_together / 4


def test_list_prices_are_known_for_hosted_models_only():
    assert listed_cost("openai", "gpt-4o-mini", Usage(1_000_000, 1_000_000)) == pytest.approx(0.75)
    assert listed_cost("openai", "our-fine-model", Usage(1, 1)) is None
