"""Metrics for answers that are one of a set of labels, as scikit-learn defines them."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field

from monitor.errors import excerpt
from monitor.records import Case, ScoreKind
from monitor.scoring.metrics.metric import FormatMetric, Measurement, Reading


def plain_label(text: str) -> str:
    """Without letter case, surrounding quotes or emphasis, and a final full stop."""
    return " ".join(text.casefold().split()).strip("\"'`*").removesuffix(".").strip("\"'`*")


class LabelMetric(FormatMetric):
    """Without `labels`, the set is that of the gold set's expected answers. An answer outside it is invalid."""

    labels: list[str] = Field(default_factory=list)

    _known: frozenset[str] = frozenset()

    def prepare(self, cases: Sequence[Case]) -> None:
        self._known = frozenset(map(plain_label, self.labels or [text for case in cases for text in case.alternatives]))

    def problem(self, case: Case) -> str | None:
        for text in case.alternatives:
            if plain_label(text) not in self._known:
                return f'"expected" is "{excerpt(text, 40)}", which is not among the labels. Add it to them'
        return super().problem(case)

    def form(self) -> Any:
        return "label", self.labels

    def accepts(self, reading: Reading) -> bool:
        return plain_label(reading.text or "") in self._known

    def wanted_and_given(self, case: Case, reading: Reading) -> tuple[str, str | None]:
        """Of several accepted labels, the one that was given counts as wanted. An invalid answer gives None."""
        accepted, given = [plain_label(text) for text in case.alternatives], plain_label(reading.text or "")
        return given if given in accepted else accepted[0], given if given in self._known else None


class MacroF1(LabelMetric):
    kind: ClassVar[ScoreKind] = "pooled"

    def measure(self, case: Case, reading: Reading) -> Measurement:
        wanted, given = self.wanted_and_given(case, reading)
        if wanted == given:
            return Measurement(1.0, parts={wanted: (2, 2)})
        return Measurement(0.0, parts={label: (0, 1) for label in (wanted, given) if label is not None})
