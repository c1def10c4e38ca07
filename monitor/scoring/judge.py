"""A rubric and a model, with a cache in front: each distinct answer is judged once for good."""

import asyncio
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from monitor.providers.local import LocalSettings
from monitor.providers.model import Model, ModelSettings
from monitor.records import Answer, Case, Score, Scorer, Verdict, digest
from monitor.scoring import asking
from monitor.scoring.rubric import Rubric


def judge_fingerprint(rubric: Rubric, model: ModelSettings) -> str:
    """Covers what this model reads of the rubric, so editing the rest keeps its verdicts and its history."""
    unread = {"anchors", "local"}
    if isinstance(model, LocalSettings):
        unread = {"anchors", "examples", "instructions"} if rubric.local else {"anchors", "examples"}
    return digest(rubric.model_dump(mode="json", exclude=unread, exclude_defaults=True), model.identity())


class Judge:
    """`version` is the served version last seen. A verdict from another version is never reused."""

    def __init__(self, name: str, rubric: Rubric, model: Model[Any]) -> None:
        self.name = name
        self.rubric = rubric
        self.model = model
        self.fingerprint = judge_fingerprint(rubric, model.settings)
        self.version: str | None = None
        self.on_verdict: Callable[[Verdict], None] = lambda verdict: None
        self._pinned = False
        self._cache: dict[tuple[str | None, str], Verdict] = {}
        self._in_flight: dict[str, asyncio.Task[Verdict]] = {}

    @property
    def scorer(self) -> Scorer:
        return self._scorer(self.version)

    async def prepare(self, earlier: Iterable[Verdict]) -> None:
        """Take in stored verdicts, oldest first."""
        for verdict in earlier:
            self.version = verdict.version
            if not verdict.anchor:
                self._cache.setdefault((verdict.version, verdict.key), verdict)
        self.version = await self.model.prepare() or self.version
        asking.warm_up(self.model)

    def pin(self) -> None:
        """Count all later verdicts under today's version, so that a server which alternates can't keep a run going."""
        self._pinned = True

    def close(self) -> None:
        for task in self._in_flight.values():
            task.cancel()

    async def score(self, case: Case, answer: Answer) -> Score:
        verdict = await self.verdict(self.rubric.material(case, answer))
        scorer = self._scorer(self.version if self._pinned or verdict.value is None else verdict.version)
        return Score(scorer, verdict.value, verdict.reasoning if verdict.value is None else None, verdict.id)

    async def verdict(self, material: Mapping[str, Any]) -> Verdict:
        key = digest(material)
        if cached := self._cache.get((self.version, key)):
            return cached
        if key not in self._in_flight:
            self._in_flight[key] = asyncio.create_task(self._judge_and_keep(material, key))
        return await self._in_flight[key]

    async def afresh(self, material: Mapping[str, Any], *, anchor: bool = True) -> Verdict:
        """A verdict from the model itself. One on an anchor never enters the cache."""
        opinion = await asking.ask(self.model, self.rubric, material)
        value = None if opinion.verdict is None else float(opinion.verdict == "yes")
        verdict = Verdict(
            id=uuid.uuid4().hex[:20],
            judge=self.fingerprint,
            key=digest(material),
            version=opinion.version,
            value=value,
            reasoning=opinion.reasoning,
            cost=opinion.cost,
            probability=opinion.probability,
            anchor=anchor,
        )
        if value is not None and not self._pinned:
            self.version = verdict.version
        self.on_verdict(verdict)
        return verdict

    async def _judge_and_keep(self, material: Mapping[str, Any], key: str) -> Verdict:
        try:
            verdict = await self.afresh(material, anchor=False)
        finally:
            del self._in_flight[key]
        if verdict.value is not None:
            self._cache[self.version, key] = verdict
        return verdict

    def _scorer(self, version: str | None) -> Scorer:
        return Scorer(self.name, digest(self.name, self.fingerprint, version), judge=self.fingerprint, version=version)
