"""The exact tail of a sum of independent whole-number variables, accurate however small it is."""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.stats.intervals import Floats

# After tilting, the tail's weight lies at the distribution's peak, so what is this far below the peak can go.
_NEGLIGIBLE = 1e-13
_DIRECT_CONVOLUTION = 200_000

T = TypeVar("T", bound=np.generic)
_Law = tuple[int, Floats]  # the least value, and the chances of it and those above


def distinct_rows(table: NDArray[T]) -> tuple[NDArray[T], NDArray[np.intp]]:
    """The different rows, and which of them each row is. As bytes they sort far faster than number by number."""
    whole = np.ascontiguousarray(table).view(np.dtype((np.void, table.itemsize * table.shape[1]))).ravel()
    _, first, kind_of = np.unique(whole, return_index=True, return_inverse=True)
    return table[first], kind_of


def lower_tail(laws: Floats, observed: int, copies: NDArray[np.intp] | None = None) -> float:
    """P(sum ≤ observed), where row i of `laws` holds the chances of 0, 1, 2 … for one variable, or `copies[i]` of them."""
    laws, kind_of = distinct_rows(laws)
    copies = np.bincount(kind_of, copies).astype(np.intp)
    with np.errstate(divide="ignore"):
        logs = np.log(laws)
    least = (laws > 0).argmax(axis=1)
    if observed <= copies @ least:
        return math.exp(copies @ logs[np.arange(len(laws)), least]) if observed == copies @ least else 0.0

    tilt = _tilt(logs, copies, observed)
    tilted, log_scales = _tilted(logs, tilt)
    start, chances = _sum([_power(_trimmed((0, law)), int(times)) for law, times in zip(tilted, copies, strict=True)])
    totals = start + np.arange(len(chances))
    inside = totals <= observed
    weight = float(chances[inside] @ np.exp(-tilt * (totals[inside] - observed)))
    return min(1.0, math.exp(float(copies @ log_scales) - tilt * observed) * weight)


def _tilted(logs: Floats, tilt: float) -> tuple[Floats, Floats]:
    exponents = logs + tilt * np.arange(logs.shape[1])
    peak = exponents.max(axis=1, keepdims=True)
    weights = np.exp(exponents - peak)
    totals = weights.sum(axis=1, keepdims=True)
    return weights / totals, (peak + np.log(totals))[:, 0]


def _tilt(logs: Floats, copies: NDArray[np.intp], observed: int) -> float:
    """The exponential tilt, at most 0, that moves the sum's mean to within a standard deviation of `observed`."""
    support = np.arange(logs.shape[1])
    low, high, tilt = -50.0, 0.0, 0.0
    for _ in range(60):
        tilted, _ = _tilted(logs, tilt)
        means = tilted @ support
        excess = float(copies @ means) - observed
        variance = float(copies @ (tilted @ support**2 - means**2))
        if excess * excess <= variance or (tilt == 0 and excess < 0):
            break
        low, high = (low, tilt) if excess > 0 else (tilt, high)
        newton = tilt - excess / variance if variance > 0 else low
        tilt = newton if low < newton < high else (low + high) / 2
    return tilt


def _power(law: _Law, times: int) -> _Law:
    if times == 1:
        return law
    half = _power(law, times // 2)
    twice = _convolved(half, half)
    return _convolved(twice, law) if times % 2 else twice


def _sum(laws: list[_Law]) -> _Law:
    if len(laws) == 1:
        return laws[0]
    return _convolved(_sum(laws[: len(laws) // 2]), _sum(laws[len(laws) // 2 :]))


def _convolved(first: _Law, second: _Law) -> _Law:
    a, b = first[1], second[1]
    if len(a) * len(b) <= _DIRECT_CONVOLUTION:
        chances = np.convolve(a, b)
    else:
        length = len(a) + len(b) - 1
        size = 1 << length.bit_length()
        chances = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size), size)[:length].clip(min=0)
    return _trimmed((first[0] + second[0], chances.astype(float)))


def _trimmed(law: _Law) -> _Law:
    start, chances = law
    kept = np.flatnonzero(chances > _NEGLIGIBLE * chances.max())
    return start + int(kept[0]), chances[kept[0] : kept[-1] + 1]
