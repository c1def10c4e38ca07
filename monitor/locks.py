"""File locks between processes. The kernel releases them when their holder dies, however it dies."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def holding(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Wait for the lock, and hold it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


@contextmanager
def trying(path: Path, patience: float = 0) -> Iterator[bool]:
    """Hold the lock if it is free, or becomes so within `patience` seconds, and say whether it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        deadline = time.monotonic() + patience
        while not (taken := take(file.fileno())) and time.monotonic() < deadline:
            time.sleep(0.05)
        yield taken


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            return not is_free(file.fileno())
    except FileNotFoundError:
        return False


def take(descriptor: int) -> bool:
    """Lock an open file unless somebody else has."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_free(descriptor: int) -> bool:
    """Whether an open file has no exclusive holder. Two who ask at once don't see each other."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
