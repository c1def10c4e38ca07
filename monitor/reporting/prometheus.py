"""The monitor's state in Prometheus's text format. What is unknown has no sample, never a zero."""

from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from monitor.analysis.status import Status
from monitor.analysis.summary import RunSummary

_Samples = list[tuple[list[str], float | None]]


def exposition(status: Status, latest: Sequence[RunSummary], *, settings_ok: bool) -> bytes:
    series, metric = ["suite", "pipeline"], ["suite", "pipeline", "metric"]
    figures = [([run.suite, run.pipeline, name], found) for run in latest for name, found in run.metrics.items()]
    enabled = [state for state in status.schedules if state.enabled]
    families: list[tuple[str, str, list[str], _Samples]] = [
        ("metric", "A metric in the series' latest run.", metric, [(key, found.value) for key, found in figures]),
        ("metric_low", "The lower end of its 95% interval.", metric, [(key, found.low) for key, found in figures]),
        ("metric_high", "The upper end of its 95% interval.", metric, [(key, found.high) for key, found in figures]),
        ("metric_cases", "The cases behind it.", metric, [(key, found.n) for key, found in figures]),
        (
            "incident_open",
            "1 while the series has an open incident.",
            series,
            [([s.suite, s.pipeline], bool(s.open_incident)) for s in status.series],
        ),
        (
            "last_run_timestamp_seconds",
            "When its latest run began.",
            series,
            [([s.suite, s.pipeline], s.last_run_at.timestamp()) for s in status.series],
        ),
        (
            "schedule_failing",
            "1 if the last job failed or was incomplete.",
            ["schedule"],
            [([s.name], s.is_failing) for s in enabled],
        ),
        (
            "schedule_due_timestamp_seconds",
            "When its next job is due; in the past if overdue.",
            ["schedule"],
            [([s.name], (s.overdue_since or s.next[0]).timestamp()) for s in enabled],
        ),
        ("unsent_alerts", "Alerts waiting in the outbox.", [], [([], status.unsent_alerts)]),
        ("settings_ok", "0 while an edit has left the settings broken.", [], [([], settings_ok)]),
    ]

    class Snapshot(Collector):
        def collect(self) -> Iterator[GaugeMetricFamily]:
            for name, meaning, labels, samples in families:
                family = GaugeMetricFamily(f"goldwatch_{name}", meaning, labels=labels)
                for values, value in samples:
                    if value is not None:
                        family.add_metric(values, float(value))
                yield family

    registry = CollectorRegistry()
    registry.register(Snapshot())
    return generate_latest(registry)
