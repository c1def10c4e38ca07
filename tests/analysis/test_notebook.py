"""What is kept between commands never changes a result."""

import random
import shutil

import numpy as np
import pytest

from benchmarks.worlds import broken, draw, mixed
from monitor.stats.drift import Watcher
from monitor.stats.episodes import History, Sensitivity
from monitor.store import panels
from tests.projects import numbered


def afresh(project):
    cache, aside = project.root / ".goldwatch/cache", project.root / "aside"
    cache.rename(aside)
    found = project.json("drift", "s", "p", code=None)
    shutil.rmtree(cache)
    aside.rename(cache)
    return found


@pytest.mark.parametrize("seed", range(6))
def test_a_walk_that_goes_on_from_a_bookmark_is_the_whole_walk(seed):
    rng = np.random.default_rng(seed)
    chances = mixed(rng, 100)
    values = np.vstack([draw(rng, broken(chances, drop), 15) for drop in (0, 0.2, 0, 0.3, 0.3, 0.5)])
    values[40:][rng.random((50, 100)) < 0.02 * (seed % 2)] = np.nan
    values[33] = np.nan if seed >= 4 else values[33]
    removed = broken(chances, 0.3) < chances
    values[55:, removed] = np.nan
    events = {"baselines": {9: [8, 9]}, "accepted": {80}, "edits": {55: ~removed}}
    bookmark, resumed = None, 0
    for rows in range(1, len(values) + 1):
        history = History(values[:rows], np.arange(100), np.full(rows, 1e-3), **events)
        going_on, whole = Watcher(history, Sensitivity()), Watcher(history, Sensitivity())
        bookmark = going_on.walk_on(bookmark)
        resumed += going_on.went_on
        assert going_on.episodes == whole.walk()
        assert going_on.smallest_visible_drop() == whole.smallest_visible_drop()
    assert resumed >= 88 and {"recovered", "cases_corrected", "accepted"} <= {each.ending for each in whole.episodes}


def test_a_run_without_any_score_does_not_start_the_walk_again():
    """A manual run has no anchors, and an outage no quality."""
    values, bookmark = np.vstack([np.ones((9, 20)), np.full((1, 20), np.nan)]), None
    for rows in (9, 10):
        watcher = Watcher(History(values[:rows], np.arange(20), np.full(rows, 1e-3)), Sensitivity())
        bookmark = watcher.walk_on(bookmark)
    assert watcher.went_on and watcher.levels == pytest.approx([1] * 9 + [np.nan], nan_ok=True)


def test_drift_is_the_same_with_and_without_the_cache_whatever_happens(project, service):
    rng, cases = random.Random(0), numbered(60)
    project.suite(cases, metrics=["exact_match", "macro_f1"])

    def run(wrong):
        service.wrong = [*range(wrong), rng.randrange(60)]
        lost = rng.randrange(120)
        service.extra = lambda number: (400, "no") if number == lost else {}
        project.run()

    steps = [
        *[lambda: run(0)] * 3,
        lambda: project("baseline", "set", "s", "p"),
        lambda: run(25),
        lambda: project.write("s.jsonl", cases[25:]),
        lambda: project.write("s.jsonl", cases),
        lambda: project.change("UPDATE scores SET value = 1 WHERE metric = 'exact_match' AND case_id LIKE 'c1_'"),
        lambda: project.suite(cases, metrics=["exact_match", "token_f1"], drift={"min_drop": 0.02}),
        lambda: project("rescore", "s", "p"),
        lambda: project("baseline", "accept", "s", "p", "--reason", "wanted"),
        lambda: run(50),
        lambda: [path.write_bytes(path.read_bytes()[:-9]) for path in (project.root / ".goldwatch/cache").iterdir()],
    ]
    seen = []
    for step in steps:
        step()
        seen.append(project.json("drift", "s", "p", code=None))
        assert seen[-1] == afresh(project)
    assert [found["incidents"][-1]["ending"] for found in seen[4:7]] == [None, "cases_corrected", None]
    assert seen[6]["incidents"] != seen[7]["incidents"]


def test_a_closed_incident_is_told_again_when_something_about_it_changes(project, service):
    project.suite(40)
    for wrong in (0, 0, 30, 0, 0):
        service.wrong = range(wrong)
        project.run()
    project.change("UPDATE runs SET started_at = started_at - INTERVAL 9 DAY")

    def incident():
        found = project.json("drift", "s", "p")
        assert found == afresh(project)
        return found["incidents"][0]

    assert (incident()["cause"], incident()["examples"][0]["answer_after"]) == ("unknown", "wrong")
    [[opened]] = project.sql(f"SELECT started_at::VARCHAR FROM runs WHERE run_id = '{incident()['id']}'")
    project("mark", "deploy 7", "--at", opened + "Z")
    assert incident()["cause"] == "deploy"
    project("prune", "--older-than", "1d")
    assert not any(b"wrong" in path.read_bytes() for path in project.root.glob(".goldwatch/cache/*"))
    assert incident()["examples"][0]["answer_after"] is None


def test_tonights_check_reads_only_tonights_scores(project, service, monkeypatch):
    project.suite(5)
    for _ in range(3):
        project.run()
    project("drift", "s", "p")
    tonight, read, values = project.run()["run_id"], set(), panels.values
    monkeypatch.setattr(
        panels, "values", lambda store, runs, *rest: read.update(run.id for run in runs) or values(store, runs, *rest)
    )
    project("drift", "s", "p")
    assert read == {tonight}


def test_scoring_again_with_an_earlier_extract_ends_the_cost_incident_that_a_later_one_showed(project, service):
    project.http(service.server, price={"per_call": 0.001})
    project.suite(60)
    for wrong in (0, 0, 0, 40, 40):
        service.wrong = range(wrong)
        project.run()
    fallen = []
    for extract in ({"regex": r"^a\d+$"}, None):
        project.suite(60, extract=extract)
        project("rescore", "s", "p")
        found = project.json("drift", "s", "p", code=1)
        assert found == afresh(project)
        fallen.append("cost_per_label" in {fall["metric"] for fall in found["incidents"][-1]["falls"]})
    assert fallen == [True, False]


def test_a_past_incident_keeps_its_tags_when_a_later_one_is_corrected(project, service):
    cases = [row | {"tags": ["billing"] * (i < 24)} for i, row in enumerate(numbered(60))]
    project.suite(cases)
    for wrong in (0, 0, 0, 24, 0, 0, 0, 0, 24):
        service.wrong = range(wrong)
        project.run()
    project.write("s.jsonl", cases[24:])
    assert [[hit["tag"] for hit in each["tags"]] for each in project.json("drift", "s", "p")["incidents"]] == [
        ["billing"]
    ] * 2
