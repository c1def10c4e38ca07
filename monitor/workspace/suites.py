"""A suite: a gold set, its metrics and judges, and what it requires of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, model_validator

from monitor.errors import InputError
from monitor.gold.table import Source
from monitor.records import BOTH, BOTH_NEEDS, OPERATIONAL, VALID_RATE, Case
from monitor.scoring.extraction import Extract
from monitor.scoring.metrics.metric import Metric
from monitor.scoring.rubric import Rubric
from monitor.settings import Settings

ALWAYS_MEASURED = (VALID_RATE, *(scorer.name for scorer in OPERATIONAL))


class Limits(Settings):
    min: float | None = None
    max: float | None = None
    max_drop: float | None = Field(default=None, ge=0)


class Requirement(Limits):
    tags: dict[str, Limits] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give min, max or max_drop")
        return self


class SuiteSettings(Settings):
    gold_set: Source
    extract: Extract | None = None
    metrics: list[Any] = Field(default_factory=list)
    judges: dict[str, str] = Field(default_factory=dict)
    require: dict[str, Requirement] = Field(default_factory=dict)
    max_missing: float = Field(default=0.05, ge=0, le=1)


@dataclass(frozen=True, slots=True)
class Suite:
    name: str
    settings: SuiteSettings
    metrics: Mapping[str, Metric]
    rubrics: Mapping[str, Rubric]

    @property
    def metric_names(self) -> list[str]:
        both = [BOTH] if set(BOTH_NEEDS) <= self.rubrics.keys() else []
        return [*both, *self.rubrics, *self.metrics, *ALWAYS_MEASURED]

    def check(self, cases: Sequence[Case]) -> list[str]:
        """Raise InputError at the first case that can't be scored. Return warnings."""
        scorers: dict[str, Metric | Rubric] = {**self.metrics, **self.rubrics}
        for case in cases:
            for name, scorer in scorers.items():
                if problem := scorer.problem(case):
                    raise InputError(f'{case.place}: {problem}, or remove {name} from suite "{self.name}".')
        return [warning for metric in self.metrics.values() if (warning := metric.warning(cases))]
