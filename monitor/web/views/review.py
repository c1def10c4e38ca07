"""The three kinds of review: labels on answers, drafted cases, and labels that a pipeline was unsure of."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from monitor.records import Run
from monitor.scoring.rubric import Rubric
from monitor.store import labels, produced, runs
from monitor.store.produced import Doubt
from monitor.store.upkeep import PRUNED
from monitor.web.queries import PagedQuery, Paging, Query
from monitor.web.site import Site
from monitor.workflows import drafting, labelling, reviewing
from monitor.workflows.reviewing import Turn

_MOST_CHOICES = 200


@dataclass(frozen=True, slots=True)
class AnswerQueue:
    """How many of a run's answers people have labelled for one rubric."""

    run_id: str
    suite: str
    pipeline: str
    started_at: datetime
    rubric: str
    random: int
    picked: int


@dataclass(frozen=True, slots=True)
class DoubtQueue:
    pipeline: str
    waiting: int
    settled: int


@dataclass(frozen=True, slots=True)
class Queues:
    """`answers` has each series' latest judged run, and earlier runs with labels. `drafts` are counted by suite."""

    answers: tuple[AnswerQueue, ...]
    paging: Paging
    drafts: dict[str, int]
    doubts: tuple[DoubtQueue, ...]


def queues(site: Site, query: PagedQuery) -> Queues:
    """What there is to review, and how far people have got."""
    workspace, store = site.workspace, site.workspace.store
    with store.reading():
        counts = Counter((each.run_id, each.rubric, each.is_random) for each in labels.labels(store) if each.label)
        finished = [run for run in runs.listing(store) if run.finished_at and not run.options.get(PRUNED)]
        doubts = tuple(DoubtQueue(name, *pair) for name, pair in produced.doubt_counts(store).items())
    wanted = {*(run_id for run_id, *_ in counts), *{run.series: run.id for run in finished if run.in_series}.values()}
    answers = [
        AnswerQueue(
            run.id,
            run.suite,
            run.pipeline,
            run.started_at,
            name,
            counts[run.id, name, True],
            counts[run.id, name, False],
        )
        for run in reversed(finished)
        if run.id in wanted
        for name, scorer in run.metrics.items()
        if scorer.judge
    ]
    paging = Paging.of(len(answers), query)
    drafts = {suite: count for suite in workspace.names("suites") if (count := len(drafting.waiting(workspace, suite)))}
    return Queues(paging.cut(answers), paging, drafts, doubts)


class AnswerQuery(Query):
    run: str
    rubric: str
    sample: Literal["random", "picked"]
    case: str | None = None


class AnswerForm(AnswerQuery):
    case: str
    label: str


@dataclass(frozen=True, slots=True)
class AnswerTask:
    run: Run
    rubric: Rubric
    judge_model: str
    turn: Turn


def answer(site: Site, query: AnswerQuery) -> AnswerTask:
    workspace, run = site.workspace, site.runs(query.run)[-1]
    turn = reviewing.turn(workspace, run, query.rubric, is_random=query.sample == "random", case_id=query.case)
    panel = run.settings.get("suite", {}).get("judges", {}).get(query.rubric, "MODEL")
    return AnswerTask(run, workspace.rubric(query.rubric), panel if isinstance(panel, str) else panel[0], turn)


def label_answer(site: Site, form: AnswerForm, by: str) -> None:
    run = site.runs(form.run)[-1]
    reviewing.give(site.workspace, run, form.rubric, form.case, form.label, is_random=form.sample == "random", by=by)


class Skipping(Query):
    skipped: int = Field(0, ge=0, le=10**9)


class DraftQuery(Skipping):
    suite: str


class DraftForm(DraftQuery):
    id: str
    decision: Literal["accept", "reject"]
    input: str = ""
    expected: str = ""


@dataclass(frozen=True, slots=True)
class DraftTask:
    draft: dict[str, Any] | None
    waiting: int


def draft(site: Site, query: DraftQuery) -> DraftTask:
    site.check_suite(query.suite)
    drafts = drafting.waiting(site.workspace, query.suite)
    return DraftTask(next(iter(drafts[query.skipped :]), None), len(drafts))


def settle_draft(site: Site, form: DraftForm, _: str) -> None:
    # A browser sends a text box's line ends as CR LF.
    edits = {"input": form.input.replace("\r\n", "\n"), "expected": form.expected.replace("\r\n", "\n")}
    drafting.settle(site.workspace, form.suite, form.id, edits if form.decision == "accept" else None)


class DoubtQuery(Skipping):
    pipeline: str


class DoubtForm(DoubtQuery):
    row: str
    label: str = ""
    typed: str = ""


@dataclass(frozen=True, slots=True)
class DoubtTask:
    """`choices` are the labels that the pipeline has given, the commonest first."""

    doubt: Doubt | None
    choices: list[str]
    waiting: int
    settled: int


def doubt(site: Site, query: DoubtQuery) -> DoubtTask:
    store = site.workspace.store
    with store.reading():
        found = produced.waiting_doubt(store, query.pipeline, query.skipped)
        choices = produced.commonest_labels(store, found.job, _MOST_CHOICES) if found else []
        return DoubtTask(found, choices, *produced.doubt_counts(store).get(query.pipeline, (0, 0)))


def settle_doubt(site: Site, form: DoubtForm, by: str) -> None:
    labelling.settle(site.workspace, form.pipeline, form.row, form.label or form.typed, by)
