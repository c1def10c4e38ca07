"""Working that can be done again, kept between commands. It may be deleted at any time."""

import contextlib
import functools
import hashlib
import os
import pickle
import shutil
import threading
from pathlib import Path
from typing import Any

import numpy as np

from monitor.store.database import Database
from monitor.values import digest


def recall(database: Database, *name: str) -> Any:
    """What was kept under this name by this very code, or None."""
    try:
        with _path(database, name).open("rb") as file:
            return pickle.load(file) if file.readline() == _code() else None
    except Exception:  # whatever is wrong with the file, the work is done afresh
        return None


def keep(database: Database, value: Any, *name: str) -> None:
    path = _path(database, name)
    draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    with contextlib.suppress(OSError):  # a full or read-only disk only makes the next command slower
        try:
            path.parent.mkdir(exist_ok=True)
            with draft.open("wb") as file:
                file.write(_code())
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def clear(database: Database) -> None:
    shutil.rmtree(database.folder / "cache", ignore_errors=True)


def _path(database: Database, name: tuple[str, ...]) -> Path:
    return database.folder / "cache" / digest(*name)


@functools.cache
def _code() -> bytes:
    """Changes with any edit or upgrade, so that one version's working is never taken for another's."""
    found = hashlib.sha256(np.__version__.encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        found.update(path.read_bytes())
    return found.hexdigest().encode() + b"\n"
