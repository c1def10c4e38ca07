"""Sets a run up: validates everything, then begins it or picks it up again."""

import secrets
import subprocess
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

from monitor import locks
from monitor.errors import CouldNotFinish, InputError
from monitor.gold.cases import read_gold_set
from monitor.pipelines.pipeline import Pipeline
from monitor.records import Case, Purpose, Roster, Run, now
from monitor.redaction import MASK
from monitor.runner.budget import Budget, OverBudget
from monitor.runner.replay import Progress, Replay
from monitor.scoring.grader import Grader
from monitor.store import runs, spool
from monitor.workspace.clients import Clients
from monitor.workspace.config import Workspace
from monitor.workspace.environment import without_secrets
from monitor.workspace.suites import Suite


@dataclass(frozen=True, slots=True)
class Order:
    """What to run."""

    suite: str
    pipeline: str
    purpose: Purpose = "manual"
    limit: int | None = None
    repeats: int = 1
    changes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Job:
    """An order that was found valid, with its pipeline and judges open. Nothing has been paid for yet."""

    workspace: Workspace
    order: Order
    suite: Suite
    cases: Sequence[Case]
    replay: Replay
    fingerprints: Mapping[str, str]

    def begin(self, at: datetime | None = None) -> Run:
        """Store a new run, with no results yet."""
        order, store, started = self.order, self.workspace.store, at or now()
        roster = Roster.of(self.cases)
        whole = order.limit is None and not order.changes
        run = Run(
            id=f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
            suite=order.suite,
            pipeline=order.pipeline,
            purpose=order.purpose,
            in_series=whole and order.purpose in ("scheduled", "manual", "backfill"),
            started_at=started,
            gold_set=roster.fingerprint,
            cases=len(self.cases),
            repeats=order.repeats,
            settings=self.workspace.snapshot(order.suite, order.pipeline),
            fingerprints=self.fingerprints,
            options={"limit": order.limit, "set": without_secrets(dict(order.changes))},
            git_commit=_git_commit(self.workspace.root),
            scorers=self.replay.grader.scorers,
        )
        spool.write(store, chain(runs.gold_set_entries(store, self.cases, roster), [runs.run_entry(run)]))
        return run

    def differences(self, run: Run) -> list[str]:
        """What has changed since `run` began, such that its answers can't stand beside new ones."""
        changed = [name for name, value in self.fingerprints.items() if run.fingerprints.get(name) != value]
        return changed + (["gold set"] if Roster.of(self.cases).fingerprint != run.gold_set else [])

    async def finish(self, run: Run) -> Run:
        with _claimed(self.workspace.state, run):
            return await self.replay.finish(run, self.cases)


@asynccontextmanager
async def opened(
    workspace: Workspace, order: Order, budget: Budget | None = None, progress: Progress | None = None
) -> AsyncIterator[Job]:
    if order.repeats < 1 or (order.limit is not None and order.limit < 1):
        raise InputError("limit and repeats must be 1 or more.")
    workspace = workspace.changed(order.pipeline, order.changes)
    suite = workspace.suite(order.suite)
    settings = workspace.fingerprint(order.pipeline)
    cases = cases_of(suite)[: order.limit]
    budget = budget or Budget()
    async with Clients(workspace) as clients:
        for model in suite.settings.judges.values():
            clients.model(model)  # a missing key must surface before an index is paid for
        pipeline = await clients.pipeline(order.pipeline, cases)
        grader = await clients.grader(suite)
        if budget.limit is not None:
            _require_prices(order.pipeline, pipeline, grader)
        replay = Replay(workspace.store, pipeline, grader, suite.settings.max_missing, budget, progress)
        yield Job(workspace, order, suite, cases, replay, {"settings": settings, **pipeline.fingerprints})


def cases_of(suite: Suite) -> list[Case]:
    cases = read_gold_set(suite.settings.gold_set).cases
    suite.check(cases)
    return cases


async def run(
    workspace: Workspace,
    order: Order,
    *,
    resume: bool = False,
    max_cost: float | None = None,
    progress: Progress | None = None,
) -> Run:
    earlier = None
    if resume:
        earlier = unfinished(workspace, order)
        if earlier is None:
            raise InputError(f"{order.suite}/{order.pipeline} has no interrupted run. Leave out --resume to start one.")
        order = _as_before(order, earlier)
    async with opened(workspace, order, Budget(max_cost), progress) as job:
        if earlier and (changed := job.differences(earlier)):
            raise InputError(
                f"Run {earlier.id} can't be resumed: its {' and '.join(changed)} changed since. "
                "Undo that, or leave out --resume to start again."
            )
        try:
            return await job.finish(earlier or job.begin())
        except OverBudget as error:
            raise OverBudget(f"{error} To go on: {resume_command(order)}") from None


def unfinished(workspace: Workspace, order: Order) -> Run | None:
    """The newest run of this purpose that was interrupted."""
    listed = runs.listing(workspace.store, order.suite, order.pipeline)
    return next((run for run in reversed(listed) if run.finished_at is None and run.purpose == order.purpose), None)


def resume_command(order: Order) -> str:
    return f"goldwatch run {order.suite} {order.pipeline} --resume" + (" --scheduled" * (order.purpose == "scheduled"))


def _as_before(order: Order, earlier: Run) -> Order:
    changes = order.changes or earlier.options.get("set", {})
    if MASK in str(changes):
        raise InputError(f"Run {earlier.id} had a secret in --set, which was not stored. Give its --set flags again.")
    return replace(order, limit=earlier.options.get("limit"), repeats=earlier.repeats, changes=changes)


def _require_prices(name: str, pipeline: Pipeline, grader: Grader) -> None:
    unpriced = [f'pipeline "{name}"'] * (not pipeline.priced)
    unpriced += [f'model "{judge.model.label}"' for judge in grader.judges if not judge.model.priced]
    if unpriced:
        raise InputError(
            f"A spend limit needs prices, and that of {unpriced[0]} is unknown. "
            "Give it one in monitor.yaml, such as price: {per_call: 0.002}, or leave out the limit."
        )


@contextmanager
def _claimed(state: Path, run: Run) -> Iterator[None]:
    lock = state / "locks" / run.id
    with locks.trying(lock) as free:
        if not free:
            raise CouldNotFinish(f"Run {run.id} is still going, in another process. Wait for it, or stop it first.")
        yield
        lock.unlink(missing_ok=True)


def _git_commit(root: Path) -> str | None:
    try:
        found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=root, capture_output=True, text=True, check=False)
    except OSError:
        return None
    return found.stdout.strip() if found.returncode == 0 else None
