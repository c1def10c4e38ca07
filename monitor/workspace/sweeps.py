"""A sweep: a grid of changes to one pipeline."""

import itertools
import math
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from monitor.redaction import redact
from monitor.settings import Settings
from monitor.values import as_text

_MOST_CONFIGURATIONS = 10_000
_LONGEST_SHOWN = 24


class Sweep(Settings):
    """The grid's keys are those of `--set`."""

    suite: str
    pipeline: str
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(min_length=1)
    seed: int = 0

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if math.prod(map(len, self.grid.values())) > _MOST_CONFIGURATIONS:
            raise ValueError(f"the grid has over {_MOST_CONFIGURATIONS:,} configurations. Split it")
        return self

    def configurations(self) -> dict[str, dict[str, Any]]:
        """The changes of each, by its name. Those of one model stand together, so that it is loaded once."""
        keys = sorted(self.grid, key=lambda key: key.split(".")[0] not in ("model", "models"))
        found = {}
        for picks in itertools.product(*(enumerate(self.grid[key]) for key in keys)):
            chosen = dict(zip(keys, picks, strict=True))
            name = ",".join(f"{key}={_short(*chosen[key])}" for key in self.grid)
            found[f"{self.pipeline}[{name}]"] = {key: chosen[key][1] for key in self.grid}
        return found


def _short(position: int, value: Any) -> str:
    """A long value, such as a prompt, goes by its place in the list."""
    text = as_text(value)
    return text if len(text) <= _LONGEST_SHOWN and "\n" not in text and redact(text) == text else f"#{position + 1}"
