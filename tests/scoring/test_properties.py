"""Extraction and the metrics, on any text."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.records import Answer, Case
from monitor.scoring.extraction import Extract, label_in
from monitor.scoring.metrics.kinds import METRICS
from monitor.scoring.metrics.metric import Reading

PLAIN = st.text(st.characters(exclude_characters="<`[]", exclude_categories=["Cs", "M"])).map(
    lambda text: unicodedata.normalize("NFC", text)
)
PIECES = [
    "<think>",
    "</think>",
    "```",
    "```json\n",
    "\n",
    "[",
    "]",
    "{",
    "}",
    '"',
    ":",
    ",",
    "-",
    "1e999",
    "NaN",
    "9" * 400,
    "1/0",
    "٣",
    " ",
]
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "name", "arguments"]), inner),
    max_leaves=6,
)
WILD = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=10).map("".join) | JSON.map(json.dumps)
EXPECTED = {
    "exact_match": "the 9th",
    "token_f1": "on the 9th",
    "contains": "9th",
    "accuracy": "spam",
    "macro_f1": "spam",
    "mae": "3.5",
    "rmse": "3.5",
    "within_tolerance": "3.5",
    "field_accuracy": {"a": 1, "name": {"a": [2]}},
    "json_edit_distance": {"a": 1},
    "span_f1": {"a": ["Ada"]},
    "tool_calls": [{"name": "book", "arguments": {"a": 1}}],
}


@given(
    answer=PLAIN,
    thought=PLAIN,
    tag=st.sampled_from(["think", "THINKING", "reasoning"]),
    is_opened=st.booleans(),
    fence=st.sampled_from([None, "", "json"]),
)
def test_reasoning_and_fences_never_reach_a_metric(answer, thought, tag, is_opened, fence):
    body = answer if fence is None else f"```{fence}\n{answer}\n```"
    assert label_in(f"<{tag}>" * is_opened + f"{thought}</{tag}>\n{body}", None) == answer.strip()
    assert label_in(f"<{tag}>{thought}", None) == ""


@given(
    labels=st.lists(st.sampled_from(["yes", "no", "YES"]), max_size=4),
    filler=PLAIN,
    pick=st.sampled_from(["first", "last"]),
)
def test_the_picked_match_is_extracted_and_none_is_none(labels, filler, pick):
    text = filler + "".join(f"[{label}] {filler}" for label in labels)
    wanted = labels[0 if pick == "first" else -1] if labels else None
    assert label_in(text, Extract(regex=r"\[(yes|no)\]", pick=pick, ignore_case=True)) == wanted


@pytest.mark.parametrize("name", EXPECTED)
@given(text=WILD)
def test_no_answer_breaks_a_metric_or_beats_the_right_one(name, text):
    case, metric = (
        Case("c", "q", EXPECTED[name]),
        METRICS[name].model_validate({"absolute": 0.1} if name == "within_tolerance" else {}),
    )
    metric.prepare([case])
    right = EXPECTED[name] if isinstance(EXPECTED[name], str) else json.dumps(EXPECTED[name])
    found, best = (metric.measure(case, Reading(label_in(each, None), Answer(each))) for each in (text, right))
    json.dumps([found.value, found.parts], allow_nan=False)
    if metric.nature()[1]:
        assert 0 <= found.value <= best.value == 1
    else:
        assert best.value == 0 and (found.value is None or found.value >= 0)
