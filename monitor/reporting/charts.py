"""Charts as SVG. Meaning is carried by shape and labels as well as by colour, which follows the page's theme."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape

from monitor.analysis.incidents import Incident
from monitor.analysis.recommendation import Recommendation
from monitor.analysis.threshold import Threshold
from monitor.analysis.weekly import Point
from monitor.records import Scorer
from monitor.reporting import wording
from monitor.reporting.terminal.page import harmless

_WIDTH, _HEIGHT = 560, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 535, 24, 205
_INK, _SOFT, _GRID = "var(--ink, #1c2430)", "var(--soft, #5b6675)", "var(--line, #dde2e9)"
_MAIN, _BAD, _GOOD = "var(--main, #2457c5)", "var(--bad, #b3261e)", "var(--good, #18703c)"


@dataclass(frozen=True, slots=True)
class _Axis:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)


def trend(scorer: Scorer, points: Sequence[Point], incidents: Sequence[Incident], end: datetime) -> str:
    """A metric over time with its 95% intervals. Incidents are shaded."""
    known = [(point.at.timestamp(), point.estimate) for point in points if point.estimate.value is not None]
    if not known:
        return ""
    first, last = known[0][0], known[-1][0]
    margin = (last - first) * 0.03 or 1800
    x = _Axis(first - margin, last + margin, _LEFT, _RIGHT)
    y, parts = _vertical(
        scorer, [v for _, found in known for v in (found.low, found.value, found.high) if v is not None]
    )
    for incident in incidents:
        left = x(max(x.low, incident.since.timestamp() - margin / 2))
        right = x(min(x.high, (incident.resolved_at or max(end, points[-1].at)).timestamp() + margin / 2))
        if right > left:
            parts.append(
                f'<rect x="{left}" y="{_TOP}" width="{right - left:.1f}" height="{_BOTTOM - _TOP}" fill="{_BAD}" opacity=".12"/>'
            )
            parts.append(_text(right, _TOP - 7, "incident", "end", _BAD))
    line = " ".join(f"{x(at)},{y(found.value or 0)}" for at, found in known)
    parts.append(f'<polyline points="{line}" fill="none" stroke="{_MAIN}" stroke-width="2"/>')
    for at, found in known:
        parts.append(_whisker(x(at), y, found.low, found.high, _MAIN))
        title = f"{wording.figure(scorer, found.value)}, n={found.n}"
        parts.append(
            f'<circle cx="{x(at)}" cy="{y(found.value or 0)}" r="3" fill="{_MAIN}"><title>{escape(title)}</title></circle>'
        )
    style = "%d %b" if last - first > 3 * 86400 else "%d %b %H:%M"
    for at, anchor in dict.fromkeys(
        [(first, "start"), *([((first + last) / 2, "middle"), (last, "end")] if last > first else [])]
    ):
        parts.append(_text(x(at), _BOTTOM + 20, datetime.fromtimestamp(at, UTC).strftime(style), anchor))
    return _svg(f"{scorer.name} over time", parts, _BOTTOM + 28)


def pareto(found: Recommendation) -> str:
    """Quality against cost. Each mark's number is its row in the table of candidates."""
    scorer = found.scorers[found.metric]
    shown = [
        (row, each)
        for row, each in enumerate(found.candidates, 1)
        if each.per_label_usd is not None and each.quality.value is not None
    ]
    if not shown:
        return ""
    prices = [1000 * (each.per_label_usd or 0) for _, each in shown]
    is_log = min(prices) > 0 and max(prices) > 8 * min(prices)
    scale: Callable[[float], float] = math.log10 if is_log else float
    low, high = scale(min(prices)), scale(max(prices))
    margin = (high - low) * 0.08 or abs(high) * 0.2 or 1
    x = _Axis(low - margin, high + margin, _LEFT, _RIGHT)
    floors = {
        check.limit
        for _, each in shown
        for check in each.checks
        if (check.metric, check.tag) == (found.metric, None) and check.rule in ("min", "max")
    }
    y, parts = _vertical(
        scorer,
        [
            *floors,
            *(
                v
                for _, each in shown
                for v in (each.quality.low, each.quality.value, each.quality.high)
                if v is not None
            ),
        ],
    )
    for floor in floors:
        parts.append(f'<path d="M{_LEFT} {y(floor)}H{_RIGHT}" stroke="{_INK}" stroke-dasharray="5 4"/>')
        parts.append(_text(_RIGHT, y(floor) + 15, "required", "end"))
    places = {
        each.pipeline: (x(scale(price)), y(each.quality.value or 0))
        for (_, each), price in zip(shown, prices, strict=True)
    }
    front = " ".join(f"{places[name][0]},{places[name][1]}" for name in found.pareto)
    parts.append(f'<polyline points="{front}" fill="none" stroke="{_SOFT}" stroke-width="1.5"/>')
    for row, each in shown:
        (left, top), colour = places[each.pipeline], _GOOD if each.verdict == "pass" else _SOFT
        parts.append(_whisker(left, y, each.quality.low, each.quality.high, colour))
        if each.pipeline == found.choice:
            parts.append(f'<circle cx="{left}" cy="{top}" r="10" fill="none" stroke="{colour}" stroke-width="2"/>')
        fill = colour if each.verdict == "pass" else "var(--paper, #fff)"
        parts.append(
            f'<circle cx="{left}" cy="{top}" r="5" fill="{fill}" stroke="{colour}" '
            f'stroke-width="2"><title>{_safe(each.pipeline)}</title></circle>'
        )
        parts.append(_text(left + 11, top - 7, str(row), "start", _INK))
    for at in dict.fromkeys((low, (low + high) / 2, high)):
        parts.append(_text(x(at), _BOTTOM + 20, wording.money(10**at if is_log else at), "middle"))
    parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "cost per 1,000 labels" + ", log scale" * is_log, "middle"))
    return _svg(f"{found.metric} against cost", parts, _HEIGHT)


def coverage(found: Threshold) -> str:
    """Accuracy against coverage, with the target and the threshold that keeps it."""
    x = _Axis(0, 1, _LEFT, _RIGHT)
    y, parts = _vertical(Scorer(found.metric, ""), [found.target, *(point.accuracy for point in found.curve)])
    line = " ".join(f"{x(point.coverage)},{y(point.accuracy)}" for point in found.curve)
    parts.append(f'<path d="M{_LEFT} {y(found.target)}H{_RIGHT}" stroke="{_INK}" stroke-dasharray="5 4"/>')
    parts += [
        _text(_LEFT + 4, y(found.target) + 15, "target", "start"),
        f'<polyline points="{line}" fill="none" stroke="{_MAIN}" stroke-width="2"/>',
    ]
    if found.precision:
        left, top = x(found.coverage), y(found.precision.value or 0)
        parts += [
            f'<circle cx="{left}" cy="{top}" r="5" fill="{_GOOD}"/>',
            _text(left - 8, top + 18, f"from {found.threshold:.3g}", "end", _INK),
        ]
    parts += [_text(x(quarter / 4), _BOTTOM + 20, f"{quarter / 4:.0%}", "middle") for quarter in range(5)]
    parts.append(
        _text(
            (_LEFT + _RIGHT) / 2,
            _HEIGHT - 6,
            f"{found.metric} among accepted answers, against the share accepted",
            "middle",
        )
    )
    return _svg("accuracy against coverage", parts, _HEIGHT)


def _vertical(scorer: Scorer, values: Sequence[float]) -> tuple[_Axis, list[str]]:
    """An axis on round numbers, with its grid."""
    span = max(values) - min(values) or abs(max(values)) * 0.1 or 1
    power = 10 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= span / 4)
    top = math.ceil(max(values) / step - 1e-9)
    steps = range(min(top - 1, math.floor(min(values) / step + 1e-9)), top + 1)
    axis, parts = _Axis(steps[0] * step, steps[-1] * step, _BOTTOM, _TOP), []
    for tick in (round(i * step, 12) for i in steps):
        parts.append(f'<path d="M{_LEFT} {axis(tick)}H{_RIGHT}" stroke="{_GRID}"/>')
        parts.append(_text(_LEFT - 8, axis(tick) + 4, wording.figure(scorer, tick).replace(".0%", "%"), "end"))
    return axis, parts


def _whisker(left: float, y: _Axis, low: float | None, high: float | None, colour: str) -> str:
    bottom, top = _BOTTOM if low is None else y(low), _TOP if high is None else y(high)
    return f'<path d="M{left} {bottom}V{top}" stroke="{colour}" stroke-width="3" opacity=".28"/>'


def _text(x: float, y: float, text: str, anchor: str, colour: str = _SOFT) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{_safe(text)}</text>'


def _safe(text: str) -> str:
    return escape(harmless(text))


def _svg(title: str, parts: Sequence[str], height: int) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{_safe(title)}" '
        f'font-family="system-ui, sans-serif" font-size="13">{"".join(parts)}</svg>'
    )
