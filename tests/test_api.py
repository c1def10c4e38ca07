import asyncio

import pytest

import monitor


def test_run_show_and_compare(project, monkeypatch, tmp_path_factory):
    project.suite(4)
    project.recorded(["a0", "a1", "a2", "a3"])
    project.recorded(["a0", "x", "x", "a3"], name="worse")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    good = monitor.run("s", "p", workspace=project.root)
    bad = monitor.run("s", "worse", workspace=project.root)
    assert isinstance(good, monitor.RunSummary)
    assert (good.metrics["exact_match"].value, bad.metrics["exact_match"].value) == (1, 0.5)
    assert monitor.show("s/p", workspace=project.root) == good
    found = monitor.compare(good.run_id, bad.run_id, workspace=project.root)
    assert [flip.id for flip in found.worse] == ["c1", "c2"]


def test_run_works_inside_an_event_loop(project):
    project.suite(1)
    project.recorded(["a0"])

    async def as_in_a_notebook():
        return monitor.run("s", "p"), await monitor.run_async("s", "p")

    assert [run.status for run in asyncio.run(as_in_a_notebook())] == ["complete", "complete"]


def test_bad_input_raises(project):
    with pytest.raises(monitor.InputError, match='no "nope" under suites'):
        monitor.run("nope", "p")


def test_every_public_name_exists():
    assert all(getattr(monitor, name) for name in monitor.__all__)
