"""The models, pipelines and judges that one piece of work has open."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from monitor.pipelines.pipeline import Pipeline
from monitor.providers.model import Model
from monitor.records import Case
from monitor.scoring.grader import Grader
from monitor.scoring.judge import Judge
from monitor.store import results
from monitor.workspace.config import Workspace
from monitor.workspace.suites import Suite


class Clients:
    """Opens each model once, so that all who use it share its limits, and closes everything at the end."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.state = workspace.state
        self.cleanup = AsyncExitStack()
        self._models: dict[str, Model[Any]] = {}

    async def __aenter__(self) -> "Clients":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup.aclose()

    def model(self, name: str) -> Model[Any]:
        if name not in self._models:
            self._models[name] = self.workspace.model(name).open(name, self.workspace.environment)
            self.cleanup.push_async_callback(self._models[name].close)
        return self._models[name]

    def has_opened(self, model: str) -> bool:
        return model in self._models

    async def pipeline(self, name: str, cases: Sequence[Case]) -> Pipeline:
        return await self.workspace.pipeline(name).open(name, cases, self)

    async def judge(self, rubric: str, model: str) -> Judge:
        judge = Judge(rubric, self.workspace.rubric(rubric), self.model(model))
        self.cleanup.callback(judge.close)
        await judge.prepare(results.cached_verdicts(self.workspace.store, judge.fingerprint))
        return judge

    async def grader(self, suite: Suite) -> Grader:
        judges = [await self.judge(rubric, model) for rubric, model in suite.settings.judges.items()]
        return Grader(suite.settings.extract, suite.metrics, judges)
