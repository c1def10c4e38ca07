"""The metrics, by the name that monitor.yaml uses."""

from monitor.scoring.metrics.json_schema import JsonSchemaValidity
from monitor.scoring.metrics.labels import MacroF1
from monitor.scoring.metrics.metric import Metric
from monitor.scoring.metrics.numbers import MeanAbsoluteError
from monitor.scoring.metrics.overlap import ExactMatch, TokenF1

METRICS: dict[str, type[Metric]] = {
    "exact_match": ExactMatch,
    "token_f1": TokenF1,
    "macro_f1": MacroF1,
    "mae": MeanAbsoluteError,
    "json_schema": JsonSchemaValidity,
}
