"""Pipelines made of other pipelines."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from monitor.errors import CallError
from monitor.pipelines.confidence import Answering, same_label
from monitor.pipelines.pipeline import Pipeline, PipelineSettings, Resources
from monitor.records import REVIEW, Answer, Case, Failure, Outcome, spent_on
from monitor.settings import Settings
from monitor.values import digest, total


class Stage(Settings):
    pipeline: str
    threshold: float | None = None


class Review(Settings):
    """`pipeline` gives people's answers, as a recording does. Without it, the unsure answer stands and is scored."""

    per_label: float = Field(ge=0)
    pipeline: str | None = None


class CascadeSettings(PipelineSettings):
    stages: list[Stage] = Field(min_length=1)
    review: Review | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any(stage.threshold is None for stage in self.stages[:-1]):
            raise ValueError("every stage but the last needs a threshold")
        if (self.stages[-1].threshold is None) != (self.review is None):
            raise ValueError("a threshold on the last stage and review: {per_label: USD} go together")
        return self

    def pipelines(self) -> list[str]:
        return [
            *(stage.pipeline for stage in self.stages),
            *([self.review.pipeline] if self.review and self.review.pipeline else []),
        ]

    async def open(self, name: str, cases: Sequence[Case], resources: Resources) -> Pipeline:
        parts = [await resources.pipeline(part, cases) for part in self.pipelines()]

        async def answer(case: Case, repeat: int) -> Answer:
            """An error, or an answer without a confidence, is escalated like an unsure one."""
            outcomes: list[Outcome] = []
            for stage, part in zip(self.stages, parts, strict=False):
                outcomes.append(last := await part.ask(case, repeat))
                if isinstance(last, Answer) and (
                    stage.threshold is None or (last.confidence is not None and last.confidence >= stage.threshold)
                ):
                    return _together(last, outcomes, in_turn=True)
            unsure = _together(last, outcomes, in_turn=True)
            assert self.review
            text = (await parts[-1].answer(case, repeat)).text if self.review.pipeline else unsure.text
            return replace(
                unsure, text=text, flags=(*unsure.flags, REVIEW), cost=total([unsure.cost, self.review.per_label])
            )

        return _combined(answer, parts)


class EnsembleSettings(PipelineSettings):
    members: list[str] = Field(min_length=2)

    def pipelines(self) -> list[str]:
        return self.members

    async def open(self, name: str, cases: Sequence[Case], resources: Resources) -> Pipeline:
        parts = [await resources.pipeline(member, cases) for member in self.members]

        async def answer(case: Case, repeat: int) -> Answer:
            """A tie goes to the earlier member. One that gave no label counts against the agreement."""
            outcomes = await asyncio.gather(*(part.ask(case, repeat) for part in parts))
            given = [(same_label(resources.label_of, each.text), each) for each in outcomes if isinstance(each, Answer)]
            votes = Counter(label for label, _ in given if label)
            label, winner = max(given, key=lambda pair: votes[pair[0] or ""]) if given else (None, outcomes[0])
            return replace(
                _together(winner, outcomes, in_turn=False), confidence=votes[label] / len(parts) if label else None
            )

        return _combined(answer, parts)


def _together(chosen: Outcome, outcomes: Sequence[Outcome], *, in_turn: bool) -> Answer:
    """The chosen answer, with what they all cost and took."""
    cost = total(map(spent_on, outcomes))
    if isinstance(chosen, Failure):
        raise CallError(chosen.error, cost=cost)

    def time(name: str) -> float | None:
        times = [getattr(each, name) for each in outcomes if isinstance(each, Answer)]
        return total(times) if in_turn or None in times else float(max(times))

    # Which part answered differs from case to case, so each version keeps its part's number.
    version = {
        f"{name} {i}": value
        for i, each in enumerate(outcomes, 1)
        if isinstance(each, Answer)
        for name, value in each.version.items()
    }
    return replace(chosen, cost=cost, latency=time("latency"), elapsed=time("elapsed"), usage=None, version=version)


def _combined(answer: Answering, parts: Sequence[Pipeline]) -> Pipeline:
    async def load() -> None:
        for part in parts:
            if part.load:
                await part.load()

    own = next((part for part in parts if part.machine), None)
    return Pipeline(
        answer,
        concurrency=max(part.concurrency for part in parts),
        priced=all(part.priced for part in parts),
        live=any(part.live for part in parts),
        fingerprints={"prompt": digest([part.fingerprints for part in parts])},
        machine=own.machine if own else None,
        load=load,
        meter=own.meter if own else None,
    )
