"""Figures as people read them, the same in every kind of output."""

import math
from datetime import datetime
from typing import TYPE_CHECKING

from monitor.records import COST_PER_LABEL, LATENCY_P50, LATENCY_P95, Scorer

if TYPE_CHECKING:
    from monitor.analysis.figures import Estimate

UNKNOWN = "unknown"


def money(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    decimals = 2 if usd == 0 or abs(usd) >= 1 else min(10, 2 - math.floor(math.log10(abs(usd))))
    return f"{'−' * (usd < 0)}${abs(usd):,.{decimals}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    return (f"{seconds * 1000:.3g} ms" if abs(seconds) < 0.9995 else f"{seconds:,.2f} s").replace("-", "−")


def percent(fraction: float | None) -> str:
    """Never rounds a near miss up to 100%, or a rare event down to 0%."""
    if fraction is None:
        return UNKNOWN
    text = f"{fraction:.1%}"
    return text if fraction in (0, 1) else {"100.0%": ">99.9%", "0.0%": "<0.1%"}.get(text, text)


def figure(scorer: Scorer, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if scorer.is_fraction:
        return percent(value)
    if scorer == COST_PER_LABEL:
        return money(value)
    if scorer in (LATENCY_P50, LATENCY_P95):
        return duration(value)
    return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}").replace("-", "−")


def signed(scorer: Scorer, delta: float | None) -> str:
    """A difference. That of a fraction is in points."""
    if delta is None:
        return UNKNOWN
    size = f"{abs(delta) * 100:.1f}" if scorer.is_fraction else figure(scorer, abs(delta))
    return size if abs(delta) < 1e-15 else f"{'−' if delta < 0 else '+'}{size}"


def span(scorer: Scorer, low: float | None, high: float | None, *, of_change: bool = False) -> str:
    write = signed if of_change else figure
    if low is None and high is None:
        return "too few cases"
    if low is None or high is None:
        return f"{write(scorer, high)} or less" if low is None else f"{write(scorer, low)} or more"
    return f"{write(scorer, low)} to {write(scorer, high)}"


def estimate(scorer: Scorer, found: "Estimate") -> str:
    if found.value is None:
        return UNKNOWN
    return f"{figure(scorer, found.value)} ({span(scorer, found.low, found.high)}, n={found.n:,})"


def p_value(p: float | None) -> str:
    return UNKNOWN if p is None else f"{p:.2g}"


def count(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
