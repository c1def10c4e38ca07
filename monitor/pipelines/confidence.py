"""How sure a pipeline is of an answer. A confidence that no source can give stays missing."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from monitor.errors import CallError, TooSlow
from monitor.providers.local import LocalModel
from monitor.providers.model import Model, Request
from monitor.records import Answer, Case, Message
from monitor.settings import Shorthand
from monitor.values import finite, total

Answering = Callable[[Case, int], Awaitable[Answer]]
LabelOf = Callable[[str], str | None]

_IS_IT_RIGHT = "Question: {question}\nProposed answer: {answer}\n"


class ConfidenceSource(Shorthand):
    """Written as `logprobs`, `pipeline`, `{samples: N}` or `{model: NAME}`."""

    read: Literal["logprobs", "pipeline"] | None = None
    samples: int | None = Field(default=None, ge=2, le=50)
    model: str | None = None

    short_for: ClassVar[str] = "read"

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if [self.read, self.samples, self.model].count(None) != 2:
            raise ValueError("write logprobs, pipeline, {samples: N} or {model: NAME}")
        return self


def same_label(label_of: LabelOf, text: str) -> str | None:
    """The form in which two answers count as the same."""
    label = label_of(text)
    return " ".join(label.casefold().split()).removesuffix(".") if label else None


def with_confidence(
    ask: Answering, sources: Sequence[ConfidenceSource], label_of: LabelOf, models: Callable[[str], Model[Any]]
) -> Answering:
    """From the first source that gives one. Further calls are the pipeline's own cost and time."""

    async def answer(case: Case, repeat: int) -> Answer:
        given = await ask(case, repeat)
        found, extra = None, list[Answer]()
        for source in sources:
            try:
                if source.read == "pipeline":
                    found = given.confidence
                elif source.read:
                    found = from_logprobs(given, label_of(given.text)) if given.logprobs else None
                elif source.model:
                    extra.append(await _second_opinion(models(source.model), case, label_of(given.text) or given.text))
                    found = extra[-1].confidence
                elif (label := same_label(label_of, given.text)) and source.samples:
                    for _ in range(source.samples - 1):
                        extra.append(await ask(case, repeat))
                    found = (
                        1 + sum(same_label(label_of, other.text) == label for other in extra[1 - source.samples :])
                    ) / source.samples
            except (CallError, TooSlow):  # scoring meets the slow pattern again, once the answer is stored
                continue
            if found is not None:
                break
        if not extra:
            return given if found == given.confidence else replace(given, confidence=found)
        sums: dict[str, Any] = {
            name: total(getattr(call, name) for call in (given, *extra)) for name in ("cost", "latency", "elapsed")
        }
        return replace(given, confidence=found, **sums)

    return answer


def from_logprobs(answer: Answer, label: str | None) -> float | None:
    """The exponential of the mean over the label's own tokens, where it last stands in the text."""
    start = "".join(token for token, _ in answer.logprobs).rfind(label) if label else -1
    if start < 0 or not label:
        return None
    ends = accumulate(len(token) for token, _ in answer.logprobs)
    own = [
        logprob
        for (token, logprob), end in zip(answer.logprobs, ends, strict=True)
        if end > start and end - len(token) < start + len(label)
    ]
    return finite(math.exp(min(0, sum(own) / len(own))))


async def _second_opinion(model: Model[Any], case: Case, label: str) -> Answer:
    """A local model's own probability of yes, and any other's stated one."""
    question = _IS_IT_RIGHT.format(question=case.input, answer=label)
    if isinstance(model, LocalModel):
        choice = await model.choose(f"{question}Is the proposed answer right? yes or no", ("yes", "no"))
        return Answer(
            "", latency=choice.seconds, elapsed=choice.seconds, cost=choice.cost, confidence=choice.probabilities[0]
        )
    reply = await model.complete(
        Request(
            [Message("user", f"{question}How probable is it that this is right? Reply with a number from 0 to 1 only.")]
        )
    )
    stated = finite(reply.text.strip().removesuffix("."))
    return replace(reply, confidence=stated if stated is not None and 0 <= stated <= 1 else None)
