"""One run, from its order to its end."""

from dataclasses import replace

from monitor.errors import InputError
from monitor.records import Run
from monitor.redaction import MASK
from monitor.runner.budget import Budget, OverBudget
from monitor.runner.replay import Progress
from monitor.runner.start import Job, Order, opened
from monitor.store import runs
from monitor.workflows import rescoring
from monitor.workspace.config import Workspace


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
            return await _finish(job, earlier)
        except OverBudget as error:
            raise OverBudget(f"{error} To go on: {resume_command(order)}") from None


async def run_or_resume(workspace: Workspace, order: Order, budget: Budget, *, resume: bool) -> Run:
    """For the daemon, which has nobody to ask: a run that can't be resumed is begun again."""
    earlier = unfinished(workspace, order) if resume else None
    async with opened(workspace, order, budget) as job:
        is_latest = earlier and all(
            run.started_at < earlier.started_at for run in runs.series(workspace.store, order.suite, order.pipeline)
        )
        return await _finish(job, earlier if earlier and is_latest and not job.differences(earlier) else None)


async def _finish(job: Job, earlier: Run | None) -> Run:
    finished = await job.finish(earlier or job.begin())
    if finished.in_series:
        await rescoring.follow_judges(job)
    return finished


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
