"""Structured logs: one JSON object a line, on standard error."""

import json
import logging
import sys
from typing import Any

from monitor.redaction import redact
from monitor.values import now


def log(event: str, level: str = "info", **details: Any) -> None:
    line = json.dumps(
        {"time": now().isoformat(timespec="milliseconds"), "level": level, "event": event, **details}, default=str
    )
    sys.stderr.write(redact(line) + "\n")
    sys.stderr.flush()


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log("library", record.levelname.lower(), logger=record.name, message=self.format(record))


def capture_libraries() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], format="%(message)s", force=True)
    logging.captureWarnings(True)
    logging.getLogger("slack_sdk").setLevel(logging.CRITICAL)  # the outbox logs each failure itself
