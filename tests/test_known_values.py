"""Published results, reproduced from public data."""

import pytest
from scipy.stats import binomtest

from tests import public_data
from tests.projects import value

LLMDRIFT = {
    "gpt-3.5-turbo-0301": (518, 980, 0.5183),
    "gpt-3.5-turbo-0613": (680, 835, 0.6578),
    "gpt-4-0314": (840, 996, 13.8274),
    "gpt-4-0613": (502, 947, 1.0736),
}


def llmdrift(project, data, **suite):
    """The study's own file serves, unedited, as the gold set and as all four recordings."""
    path = str(data / "llmdrift/PRIME_FULL_EVAL.csv")
    gold = {
        "path": path,
        "columns": {"expected": "ref_answer", "tags": "dataset"},
        "where": {"model": "openaichat/gpt-4-0314"},
    }
    extract = {"regex": r"\[(yes|no)\]", "pick": "last", "ignore_case": True}
    project.set("suites", "primes", {"gold_set": gold, "extract": extract, "metrics": ["exact_match"], **suite})
    for model in LLMDRIFT:
        project.set("pipelines", model, {"kind": "recorded", "path": path, "where": {"model": f"openaichat/{model}"}})


def test_recorded_bert_answers_get_the_official_squad_scores(project, data):
    questions, answers = public_data.squad()
    cases = [{"id": q["id"], "input": q["question"], "expected": [a["text"] for a in q["answers"]]} for q in questions]
    project.suite(cases, metrics=["exact_match", "token_f1"])
    project.recorded([{"id": key, "answer": text} for key, text in answers.items()])
    run = project.run()
    assert run["cases"] == 10570
    assert round(100 * value(run), 4) == 86.2062
    assert round(100 * value(run, "token_f1"), 4) == 92.1956


def test_llmdrift_accuracies_costs_and_flips(project, data):
    llmdrift(project, data)
    for model, (correct, parsable, cost) in LLMDRIFT.items():
        run = project.json("run", "primes", model)
        assert value(run) == pytest.approx(correct / 1000)
        assert value(run, "valid_rate") == pytest.approx(parsable / 1000)
        assert round(run["cost"]["pipeline_usd"], 4) == cost
        assert run["cost"]["per_label_usd"] == pytest.approx(run["cost"]["pipeline_usd"] / parsable)

    found = project.json("compare", "primes/gpt-4-0314", "primes/gpt-4-0613")
    change = found["metrics"]["exact_match"]
    assert (found["cases"], change["worse"], change["better"]) == (1000, 477, 139)
    assert change["delta"] == pytest.approx(-0.338)
    assert change["p_value"] == pytest.approx(binomtest(139, 616).pvalue, rel=1e-6)
    assert [(tag, round(500 * c["before"]), round(500 * c["after"])) for tag, c in found["tags"].items()] == [
        ("prime", 488, 12),
        ("composite", 352, 490),
    ]
