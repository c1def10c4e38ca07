"""The same exact-match evaluation for Inspect AI. It runs under Inspect's own interpreter, in the workspace."""

import sys

import inspect_ai
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import exact
from inspect_ai.solver import generate

url, concurrency = sys.argv[1:]
task = inspect_ai.Task(json_dataset("s.jsonl", FieldSpec(target="expected")), solver=generate(), scorer=exact())
[log] = inspect_ai.eval(
    task,
    model="openai-api/local/m",
    model_base_url=url,
    model_args={"api_key": "none"},
    max_connections=int(concurrency),
    display="none",
    log_realtime=False,
)
assert log.status == "success" and log.results.scores[0].metrics["mean"].value == 1, log.error
