"""What a judge is asked, and what it is shown."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from monitor.records import Answer, Case, as_text
from monitor.scoring.extraction import without_reasoning
from monitor.settings import Settings
from monitor.templates import Template, case_variables

YesNo = Literal["yes", "no"]


class Example(Settings):
    """An answer with the right verdict. Its other keys are the fields that the rubric sees."""

    model_config = ConfigDict(extra="allow")

    verdict: YesNo
    reasoning: str = ""


class Step(Settings):
    """One small question for a local model. If its reply is `when`, the verdict is `then`; if not, the next is asked."""

    ask: Template
    for_any: str | None = None  # a list field: ask about each item in turn, until one gets a yes
    when: YesNo = "yes"
    cutoff: float = Field(default=0.5, gt=0, lt=1)  # the probability of yes above which the reply counts as yes
    then: YesNo
    because: str


class LocalSteps(Settings):
    steps: list[Step] = Field(min_length=1)
    otherwise: YesNo
    because: str


class Rubric(Settings):
    instructions: str = Field(min_length=1)
    sees: list[str] = Field(default=["input", "expected", "answer"], min_length=1)
    examples: list[Example] = Field(default_factory=list)
    anchors: list[Example] = Field(default_factory=list)
    local: LocalSteps | None = None

    def material(self, case: Case, answer: Answer) -> dict[str, Any]:
        """Everything that the judge is shown of one answer."""
        available = case_variables(case) | {
            "expected": case.alternatives,
            "answer": without_reasoning(answer.text),
            "contexts": [passage.text for passage in answer.contexts],
        }
        turns = answer.conversation or case.turns
        conversation = {"conversation": [turn.as_dict() for turn in turns]} if turns and "input" in self.sees else {}
        return conversation | self._seen(available)

    def material_of(self, example: Example) -> dict[str, Any]:
        given = dict(example.model_extra or {})
        for name in ("expected", "contexts"):
            items = given.get(name, [])
            given[name] = [as_text(item) for item in (items if isinstance(items, list) else [items])]
        return self._seen(given | {"answer": as_text(given.get("answer", ""))})

    def problem(self, case: Case) -> str | None:
        if "expected" in self.sees and not case.alternatives:
            return '"expected" is empty. Fill it in'
        known = case_variables(case).keys() | {"answer", "contexts"}
        for name in self.sees:
            if name not in known and not name.endswith("?"):
                return f'there is no column "{name}". Add it'
        return None

    def _seen(self, available: dict[str, Any]) -> dict[str, Any]:
        """A name that ends in "?" is shown only where a case has it."""
        names = [(name.removesuffix("?"), name.endswith("?")) for name in self.sees]
        return {name: available.get(name) for name, optional in names if not optional or available.get(name)}
