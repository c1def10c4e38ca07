import pytest

from tests.projects import numbered


def answers(count, wrong=()):
    return ["x" if i in wrong else f"a{i}" for i in range(count)]


def test_deltas_flips_and_tags(project):
    project.suite([row | {"tags": ["billing"] if i < 10 else []} for i, row in enumerate(numbered(40))])
    for wrong in ({39}, range(9)):
        project.recorded(answers(40, wrong))
        project.run()
    found = project.json("compare", "s/p~1", "s/p")
    change = found["metrics"]["exact_match"]
    assert (change["worse"], change["better"], change["delta"]) == (9, 1, pytest.approx(-0.2))
    assert change["p_value"] == pytest.approx(22 / 1024)
    assert change["low"] < -0.2 < change["high"] < 0
    assert (found["tags"]["billing"]["worse"], found["better"][0]["id"]) == (9, "c39")
    assert project("compare", "s/p~1", "s/p").out.startswith("WORSE exact_match 97.5% → 77.5% (−20.0, 95% interval −")


def test_editing_the_gold_set_never_looks_like_a_regression(project):
    cases = numbered(10)
    project.suite(cases)
    project.recorded([{"input": f"q{i}", "answer": f"a{i}"} for i in range(11)])
    project.run()
    cases[0]["expected"] = "edited"
    cases[1] |= {"tags": ["new tag"], "id": "renamed"}
    project.suite([*reversed(cases[:9]), {"id": "c10", "input": "q10", "expected": "hard"}])
    project.run()
    found = project.json("compare", "s/p~1", "s/p")
    assert (found["cases"], found["metrics"]["exact_match"]["delta"]) == (8, 0)
    assert found["left_out"] == {"only_before": 1, "only_after": 1, "edited": 1, "metrics": []}


def test_worse_follows_the_metrics_direction(project):
    project.suite([{"id": f"c{i}", "input": f"q{i}", "expected": "0"} for i in range(3)], metrics=["mae"])
    for given in (["1", "1", "1"], ["3", "3", "0"]):
        project.recorded(given)
        project.run()
    change = project.json("compare", "s/p~1", "s/p")["metrics"]["mae"]
    assert (change["delta"], change["worse"], change["better"]) == (1, 2, 1)


def test_cases_that_share_a_group_are_one_unit(project):
    project.suite([row | {"group": f"g{i // 10}"} for i, row in enumerate(numbered(40))])
    project.recorded(answers(40))
    assert project.run()["metrics"]["exact_match"]["low"] == pytest.approx(0.5101, abs=1e-4)  # Wilson for 4 of 4
    project.recorded(answers(40, range(20)))
    project.run()
    change = project.json("compare", "s/p~1", "s/p")["metrics"]["exact_match"]
    assert (change["worse"], change["p_value"]) == (20, pytest.approx(0.5))
    assert change["high"] > 0


@pytest.mark.parametrize(
    ("reference", "message"), [("s/p~5", "at most ~0"), ("s/q", "has no runs"), ("nope", 'No run has the id "nope"')]
)
def test_a_run_that_does_not_exist(project, reference, message):
    project.suite(1)
    project.recorded(["a0"])
    project.run()
    assert message in project.refused("compare", reference, "s/p")


def test_against_a_baseline_a_case_that_once_failed_by_chance_is_not_better(project, service):
    project.suite(40, require={"exact_match": {"max_drop": 0.05}})
    for flaky in (30, 31, 32):
        service.wrong = [flaky]
        project.run()
    project("baseline", "set", "s", "p")
    service.wrong = range(10)
    project.run()
    compared = project.json("compare", "s/p@baseline", "s/p")
    gated = project.json("gate", "s", "p", "--run", "s/p", code=1)["checks"][0]["change"]
    assert [(each["worse"], each["better"]) for each in (compared["metrics"]["exact_match"], gated)] == [(10, 0)] * 2
    assert compared["better"] == [] and compared["metrics"]["exact_match"]["before"] == pytest.approx(0.975)
