"""A pattern, a schema or a function that would run for years stops the run, which can then be resumed."""

import signal

import pytest

from monitor.scoring import extraction
from monitor.scoring.metrics import json_schema

EVIL = r"^(a|a)*\1$"
TEXT = "a" * 60 + "!"
DOUBLING = {"$defs": {"n": {"anyOf": [{"items": {"$ref": "#/$defs/n"}, "type": "array"}] * 3}}, "$ref": "#/$defs/n"}


@pytest.mark.parametrize(
    ("settings", "answer"),
    [
        ({"extract": {"regex": EVIL}}, TEXT),
        ({"metrics": [{"regex": {"pattern": EVIL}}]}, TEXT),
        ({"metrics": [{"json_schema": {"schema": {"pattern": EVIL}}}]}, f'"{TEXT}"'),
        ({"metrics": [{"json_schema": {"schema": {"patternProperties": {EVIL: {}}}}}]}, f'{{"{TEXT}": 1}}'),
        ({"metrics": [{"json_schema": {"schema": DOUBLING}}]}, "[" * 40 + "1" + "]" * 40),
        ({"metrics": [{"stuck_metric:wait": {"timeout": 0.2}}]}, TEXT),
    ],
    ids=["extract", "regex", "pattern", "patternProperties", "anyOf", "function"],
)
def test_it_is_cut_short_and_the_answer_is_kept(project, serve, monkeypatch, settings, answer):
    monkeypatch.setattr(extraction, "_REGEX_SECONDS", 0.2)
    monkeypatch.setattr(json_schema, "_SCHEMA_SECONDS", 0.2)
    project.write("stuck_metric.py", "import time\ndef wait(case, answer):\n    time.sleep(3600)\n")
    server, handler = serve(lambda call: {"a": answer}), signal.getsignal(signal.SIGALRM)
    project.http(server)
    project.suite(1, **settings)
    assert "took over" in project.refused("run", "s", "p")
    assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)) == (handler, (0, 0))
    project.suite(1)
    assert (project.run("--resume")["status"], len(server.calls)) == ("complete", 1)
