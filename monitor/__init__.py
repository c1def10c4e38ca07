"""goldwatch's Python API. The names in `__all__` are public, and every other module is internal."""

from typing import TYPE_CHECKING, Any

from monitor.errors import CouldNotFinish, GoldwatchError, InputError

if TYPE_CHECKING:
    from monitor.api import Case, Change, Comparison, Estimate, RunSummary, compare, run, run_async, show

__all__ = [
    "Case",
    "Change",
    "Comparison",
    "CouldNotFinish",
    "Estimate",
    "GoldwatchError",
    "InputError",
    "RunSummary",
    "compare",
    "run",
    "run_async",
    "show",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, which keeps the command's start quick."""
    if name not in __all__:
        raise AttributeError(f"module 'monitor' has no attribute '{name}'")
    from monitor import api

    return getattr(api, name)
