"""When a sweep may give up on a configuration. Giving up never passes one, so it needs no correction for their number."""

import functools
import math

from monitor.stats.intervals import clopper_pearson

PILOT = 16

_ODDS = 20
_GROWTH = 1.2


def stages(cases: int) -> list[int]:
    """How many cases have been asked at each look. The last is all of them."""
    sizes = [min(PILOT, cases)]
    while sizes[-1] < cases:
        sizes.append(min(cases, max(sizes[-1] + PILOT // 2, math.ceil(sizes[-1] * _GROWTH))))
    return sizes


@functools.lru_cache(maxsize=256)
def pass_count(cases: int, bar: float, tail: float) -> int:
    """The fewest passing cases whose exact bound clears the bar; one more than there are if none would."""
    low, high = 0, cases + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if clopper_pearson(middle / cases, cases, tail)[0] >= bar else (middle + 1, high)
    return low


def is_hopeless(passed: float, asked: int, cases: int, bar: float, tail: float) -> bool:
    """It can't reach the pass count, or is 20 times likelier to stand at the bar than where it would need to."""
    needed = pass_count(cases, bar, tail)
    if passed + cases - asked < needed:
        return True
    share = needed / cases
    return is_far_below(passed, asked, bar, share + 1.5 * math.sqrt(share * (1 - share) / cases))


def is_far_below(passed: float, asked: int, bar: float, hoped: float) -> bool:
    if not 0 < bar < hoped:
        return False
    hoped = min(hoped, (3 + bar) / 4)
    return passed * math.log(bar / hoped) + (asked - passed) * math.log((1 - bar) / (1 - hoped)) > math.log(_ODDS)
