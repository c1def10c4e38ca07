"""Labels rows that have no expected answer."""

from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

from monitor.gold.cases import read_gold_set
from monitor.gold.table import Source
from monitor.records import REVIEW, Case, Failure, digest, spent_on, total
from monitor.runner.budget import Budget
from monitor.runner.replay import Progress
from monitor.runner.workers import for_each
from monitor.store import labels
from monitor.store.labels import Produced
from monitor.store.spool import Spool
from monitor.workspace.clients import Clients
from monitor.workspace.config import Workspace


@dataclass(frozen=True, slots=True)
class Labelling:
    sure: list[dict[str, Any]]
    unsure: list[dict[str, Any]]
    asked: int
    cost_usd: float | None


async def label(
    workspace: Workspace,
    name: str,
    source: Source,
    *,
    suite: str | None,
    threshold: float | None,
    max_cost: float | None,
    progress: Progress,
) -> Labelling:
    """A row that this very pipeline has answered before isn't asked again, so the command resumes. An error is."""
    cases, budget = read_gold_set(source).cases, Budget(max_cost)
    async with Clients(workspace, extract=workspace.suite(suite).settings.extract if suite else None) as clients:
        pipeline = await clients.pipeline(name, cases)
        job = digest(workspace.fingerprint(name), pipeline.fingerprints, suite)
        done = labels.produced(workspace.store, job)
        wanted = list({case.hash: case for case in cases if case.hash not in done or done[case.hash].error}.values())
        finished = count(1)
        with Spool(workspace.store) as spool:

            async def ask(case: Case) -> None:
                async with budget.admission():
                    outcome = await pipeline.ask(case)
                    budget.spend(spent_on(outcome))
                if isinstance(outcome, Failure):
                    done[case.hash] = Produced(job, case.hash, None, None, outcome.cost or 0, False, outcome.error)
                else:
                    done[case.hash] = Produced(
                        job,
                        case.hash,
                        clients.label_of(outcome.text),
                        outcome.confidence,
                        outcome.cost,
                        REVIEW in outcome.flags,
                        None,
                    )
                spool.append([("produced", asdict(done[case.hash]))])
                progress(next(finished), len(wanted))

            await for_each(wanted, ask, pipeline.concurrency)
    sure, unsure = [], []
    for case in cases:
        made = done[case.hash]
        row = {
            "id": case.id,
            "input": case.input,
            **case.fields,
            "label": made.label,
            "confidence": made.confidence,
            "cost": made.cost,
        }
        if why := _why_unsure(made, threshold):
            unsure.append(row | {"why": why})
        else:
            sure.append(row)
    return Labelling(sure, unsure, len(wanted), total(done[key].cost for key in {case.hash for case in cases}))


def _why_unsure(made: Produced, threshold: float | None) -> str | None:
    if made.error or not made.label:
        return made.error or "the answer holds no label"
    if threshold is not None and made.confidence is None:
        return "it has no confidence"
    return (
        "low confidence" if made.for_review or (threshold is not None and (made.confidence or 0) < threshold) else None
    )
