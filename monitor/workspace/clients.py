"""The models, pipelines and judges that one piece of work has open."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from monitor.pipelines.pipeline import Pipeline
from monitor.providers.model import Model, ModelSettings
from monitor.records import Case
from monitor.scoring.grader import Grader
from monitor.scoring.judge import Judge
from monitor.store import results
from monitor.workspace.config import Workspace
from monitor.workspace.suites import Suite


class ModelPool:
    """Open models, by their settings, so that all who use one share its limits and its weights."""

    def __init__(self) -> None:
        self._models: dict[str, Model[Any]] = {}

    def get(self, workspace: Workspace, name: str) -> Model[Any]:
        settings = workspace.model(name)
        key = settings.model_dump_json()
        if key not in self._models:
            self._models[key] = settings.open(name, workspace.environment)
        return self._models[key]

    async def close(self, but: Sequence[ModelSettings] = ()) -> None:
        for key in self._models.keys() - {settings.model_dump_json() for settings in but}:
            await self._models.pop(key).close()


class Clients:
    """Closes everything at the end, but for the models of a pool that it was lent."""

    def __init__(self, workspace: Workspace, pool: ModelPool | None = None) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.state = workspace.state
        self.cleanup = AsyncExitStack()
        self._pool = pool or ModelPool()
        self._models: dict[str, Model[Any]] = {}
        if pool is None:
            self.cleanup.push_async_callback(self._pool.close)

    async def __aenter__(self) -> "Clients":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup.aclose()

    def model(self, name: str) -> Model[Any]:
        if name not in self._models:
            self._models[name] = self._pool.get(self.workspace, name)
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
