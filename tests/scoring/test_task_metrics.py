"""Each against scikit-learn, or its published definition."""

import json
import re

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from monitor.records import Answer, Case
from monitor.scoring.metrics.kinds import METRICS
from monitor.scoring.metrics.metric import Reading
from tests.projects import CHECKOUT, value
from tests.scoring.test_metrics import scored


def run_with(project, listed, pairs, **suite):
    project.suite(
        [{"id": f"c{i}", "input": f"q{i}", "expected": e} for i, (e, _) in enumerate(pairs)], metrics=listed, **suite
    )
    project.recorded([answer for _, answer in pairs])
    return project.run()


def one(name, expected, answer, **options):
    return METRICS[name](**options).measure(Case("c", "q", expected), Reading(answer, Answer(answer))).value


def test_classification(project):
    rng = np.random.default_rng(0)
    wanted = rng.choice(list("abcd"), 200).tolist()
    given = [label if label != "d" and rng.random() < 0.7 else str(rng.choice(list("abc?"))) for label in wanted]
    listed = [
        "accuracy",
        "precision",
        "recall",
        "macro_f1",
        "micro_f1",
        {"f1": {"label": "a"}},
        {"specificity": {"label": "a"}},
    ]
    run, known = (
        run_with(project, listed, list(zip(wanted, given, strict=True))),
        {"labels": list("abcd"), "zero_division": 0},
    )
    is_a = [[label == "a" for label in side] for side in (wanted, given)]
    assert {name: value(run, name) for name in list(run["metrics"])[:8]} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(wanted, given),
            "precision": metrics.precision_score(wanted, given, average="macro", **known),
            "recall": metrics.recall_score(wanted, given, average="macro", **known),
            "macro_f1": metrics.f1_score(wanted, given, average="macro", **known),
            "micro_f1": metrics.f1_score(wanted, given, average="micro", **known),
            "f1": metrics.f1_score(*is_a),
            "specificity": metrics.recall_score(*is_a, pos_label=False),
            "valid_rate": 1 - given.count("?") / 200,
        }
    )
    shown = project.json("show", "s/p", "--labels")
    assert [[shown["matrix"][a].get(b, 0) for b in "abcd"] for a in "abcd"] == metrics.confusion_matrix(
        wanted, given, labels=list("abcd")
    ).tolist()
    assert shown["labels"][0]["f1"] == pytest.approx(value(run, "f1"))


def test_sets_of_labels(project, data):
    wanted = [
        json.loads(line).get("intents", [])
        for line in (data / "nlupp-hotels/hotels.jsonl").read_text().splitlines()[:150]
    ]
    given = [labels[: 1 + i % 3] + ["spa"] * (i % 7 == 0) for i, labels in enumerate(wanted)]
    listed = [{name: {"multi": True}} for name in ("accuracy", "micro_f1", "macro_f1")]
    run = run_with(project, listed, [(a, ", ".join(b)) for a, b in zip(wanted, given, strict=True)])
    sides = list(map(MultiLabelBinarizer().fit(wanted).transform, (wanted, given)))
    reference = [metrics.accuracy_score(*sides), *(metrics.f1_score(*sides, average=how) for how in ("micro", "macro"))]
    assert [value(run, name) for name in ("accuracy", "micro_f1", "macro_f1")] == pytest.approx(reference)


def test_span_f1_and_rmse_are_over_the_whole_set(project):
    pairs = [
        ({"PER": ["Ann", "Bo"], "LOC": ["Osk"]}, '{"PER": ["Ann"], "ORG": ["Osk"]}'),
        ([{"type": "PER", "text": "Cy"}], "no idea"),
    ]
    assert value(scored(project, "span_f1", pairs), "span_f1") == pytest.approx(2 / 6)
    assert value(scored(project, "rmse", [("1", "4"), ("0", "4")]), "rmse") == pytest.approx(
        metrics.root_mean_squared_error([1, 0], [4, 4])
    )


GOLD = {"name": "Osk Ltd", "at": {"pier": 3}, "tags": ["a", "b"], "note": None}


@pytest.mark.parametrize(
    ("name", "expected", "answer", "options", "score"),
    [
        ("contains", "5 crowns", "It is 5  Crowns.", {}, 1),
        *(("contains", "5", text, {}, 0) for text in ("35", "5.5", "-5", "0.5")),
        ("contains", "北京", "首都是北京。", {}, 1),
        ("regex", r"^\d+$", "42", {}, 1),
        ("exact_match", "unanswerable", "I don't know.", {}, 1),
        ("token_f1", "unanswerable", "Paris", {}, 0),
        ("token_f1", "北京大学", "北京。", {}, 2 / 3),
        ("token_f1", "東京タワー", "東京です", {}, 4 / 9),
        ("token_f1", "แมว", "แมวดำ", {}, 0.75),
        ("within_tolerance", "100", "105", {"relative": 0.05}, 1),
        ("within_tolerance", "100", "none", {"absolute": 1000}, 0),
        ("ordinal_similarity", "low", "Mid.", {"scale": ["low", "mid", "high"]}, 0.5),
        ("field_accuracy", GOLD, '{"name": "osk ltd", "at": {"pier": 3.0}, "tags": ["b", "a"]}', {}, 0.75),
        (
            "field_accuracy",
            GOLD,
            '{"name": "osk ltd", "tags": ["b", "a"]}',
            {"compare": {"name": "ignore_case", "tags": "ordered", "at": "ignore"}},
            2 / 3,
        ),
        ("json_edit_distance", {"b": 1, "a": "xy"}, '{ "a": "yx", "b": 1.0 }', {}, 1 / 16),
        ("tool_calls", [{"name": "f", "arguments": {"n": 1}}], '[{"name": "f", "arguments": "{\\"n\\": 1}"}]', {}, 1),
        ("tool_calls", [{"name": "f", "arguments": {"n": 1}}], '[{"name": "f", "arguments": {"n": 2}}]', {}, 0),
    ],
)
def test_single_answers(name, expected, answer, options, score):
    assert one(name, expected, answer, **options) == pytest.approx(score)


def test_real_extraction_records_match_themselves(data):
    for line in (data / "extract-bench/credit_agreement_gold.jsonl").read_text().splitlines():
        gold = json.loads(line)["gold"]
        assert (
            one("field_accuracy", gold, json.dumps(gold)),
            one("json_edit_distance", gold, json.dumps(gold, indent=1)),
        ) == (1, 0)


@pytest.mark.model
def test_embedding_similarity():
    assert (
        one("embedding_similarity", "a big ship", "a large vessel")
        > 0.6
        > one("embedding_similarity", "a big ship", "tax law")
    )


def test_retrieval(project):
    project.suite(
        [{"id": "c0", "input": "q", "relevant": ["b", "d", "z"]}],
        metrics=[{"hit_rate": {"k": 1}}, {"recall_at_k": {"k": 2}}, "mrr", {"ndcg": {"k": 4}}],
    )
    project.recorded([{"id": "c0", "answer": "x", "contexts": [{"text": "t", "source": name} for name in "abcd"]}])
    run = project.run()
    ndcg = metrics.ndcg_score([[0, 1, 0, 1, 1]], [[5, 4, 3, 2, 1]], k=4)
    assert [value(run, name) for name in ("hit_rate", "recall_at_k", "mrr", "ndcg")] == pytest.approx(
        [0, 1 / 3, 0.5, ndcg]
    )


def test_the_docs_example_scores_sql_by_its_result(project):
    project.write(
        "sql_metric.py",
        re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/metrics-and-judges.md").read_text(), re.DOTALL)[1],
    )
    project.write("schema.sql", "CREATE TABLE t (n); INSERT INTO t VALUES (1), (2);")
    pairs = [
        ("SELECT max(n) FROM t", answer)
        for answer in ("```sql\nSELECT 1 + 1\n```", "SELECT 3", "DROP it", "SELECT n FROM t WHERE n > 1")
    ]
    assert value(scored(project, {"sql_metric:same_result": {"scores": "rate"}}, pairs), "same_result") == 0.5


def test_an_entry_point_is_a_metric(project, monkeypatch):
    project.write("site/plug-1.dist-info/METADATA", "Name: plug\nVersion: 1\n")
    project.write("site/plug-1.dist-info/entry_points.txt", "[goldwatch.metrics]\nlength = plug_in:length\n")
    project.write("site/plug_in.py", "def length(case, answer):\n    return len(answer)\n")
    monkeypatch.syspath_prepend(project.root / "site")
    assert value(scored(project, {"length": {"scores": "amount", "better": "lower"}}, [("x", "four")]), "length") == 4


@pytest.mark.parametrize(
    ("name", "limit"), [("macro_f1", {"min": 0.7}), ("rmse", {"max": 1}), ("json_edit_distance", {"max": 0.2})]
)
def test_whole_set_and_lower_is_better_metrics_work_everywhere(project, service, name, limit):
    project.suite(
        [{"id": f"c{i}", "input": f"q{i}", "expected": str(i % 3 * 4)} for i in range(150)],
        metrics=[name],
        require={name: limit | {"max_drop": 0.2}},
    )
    project.http(service.server, price={"per_call": 1})
    service.extra = lambda number: {"a": str((number + (number in service.wrong)) % 3 * 4)}
    project("baseline", "set", "s", "p", "--runs", 2)
    project("gate", "s", "p"), project("recommend", "s")
    service.wrong = range(100)
    project.run()
    assert project.json("compare", "s/p~1", "s/p")["metrics"][name]["worse"] == 100
    project("drift", "s", "p", code=1), project("gate", "s", "p", code=1), project("recommend", "s", code=1)
