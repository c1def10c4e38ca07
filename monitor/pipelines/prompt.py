"""A model behind a prompt template."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from monitor.pipelines.pipeline import Pipeline, PipelineSettings, Resources
from monitor.pipelines.rendering import try_on_all
from monitor.providers.model import Model, OutputMode, Request, Tool
from monitor.records import Answer, Case, Message, as_text, digest
from monitor.schemas import JsonSchema
from monitor.templates import Template, case_variables, render


class PromptSettings(PipelineSettings):
    model: str
    prompt: Template = "{{ input }}"
    system: Template | None = None
    output_schema: JsonSchema | None = None
    output_mode: OutputMode | None = None
    tools: list[Tool] = Field(default_factory=list)

    def models(self) -> dict[tuple[str, ...], str]:
        return {("model",): self.model}

    async def open(self, name: str, cases: Sequence[Case], resources: Resources) -> Pipeline:
        try_on_all(name, cases, lambda case: self.messages(case, {}))
        model = resources.model(self.model)
        await model.prepare()

        async def answer(case: Case, repeat: int) -> Answer:
            return await self.complete(model, case, {})

        return Pipeline(answer, model.settings.concurrency, model.priced, fingerprints=self.fingerprints())

    def messages(self, case: Case, extra: Mapping[str, Any]) -> list[Message]:
        variables = case_variables(case) | dict(extra)
        system = [Message("system", render(self.system, variables))] if self.system else []
        return [*system, *case.turns, Message("user", render(self.prompt, variables))]

    async def complete(self, model: Model[Any], case: Case, extra: Mapping[str, Any]) -> Answer:
        answer = await model.complete(
            Request(self.messages(case, extra), self.output_schema, self.tools), self.output_mode
        )
        if answer.tool_calls and not answer.text.strip():
            # Calling a tool is the answer, and must not be scored as an empty one.
            calls = [{"name": call.name, "arguments": call.arguments} for call in answer.tool_calls]
            return replace(answer, text=as_text(calls))
        return answer

    def fingerprints(self) -> dict[str, str]:
        return {
            "prompt": digest(self.prompt, self.system, self.output_schema, [tool.model_dump() for tool in self.tools])
        }
