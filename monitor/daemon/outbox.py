"""Alerts are stored before they are sent, and tried until they arrive, so an outage or a restart loses none."""

import uuid
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import timedelta

from monitor import locks
from monitor.daemon.couriers import carry
from monitor.daemon.log import log
from monitor.errors import CallError
from monitor.reporting.alerts import Alert
from monitor.store import operations
from monitor.store.operations import Posting
from monitor.values import now
from monitor.workspace.config import Workspace

_LONGEST_BACKOFF = 300
_LONGEST_RETRY_AFTER = 900


def post(workspace: Workspace, alert: Alert, subject: str, episode: str, suite: str | None = None) -> None:
    """With no destination configured, the alert goes to the log alone."""
    moment = now()
    postings = [
        Posting(uuid.uuid4().hex, subject, episode, alert.kind, suite, destination, asdict(alert), moment)
        for destination in workspace.alerts().destinations(suite)
    ]
    logged = Posting(
        uuid.uuid4().hex, subject, episode, alert.kind, suite, "log", asdict(alert), moment, sent_at=moment
    )
    operations.save(workspace.store, postings or [logged])
    log("alert", "info" if alert.kind == "resolved" else "warning", kind=alert.kind, title=alert.title)


def deliver(workspace: Workspace, stopping: Callable[[], bool] = bool) -> list[Posting]:
    """Try what is due, and return what is still waiting. No message overtakes an earlier one on its subject."""
    store, settings = workspace.store, workspace.alerts()
    waiting: list[Posting] = []
    with locks.holding(workspace.state / "locks" / "outbox"):
        for posting in operations.unsent(store):
            is_behind = any(
                (earlier.destination, earlier.subject) == (posting.destination, posting.subject) for earlier in waiting
            )
            if is_behind or stopping() or (posting.retry_at and posting.retry_at > now()):
                waiting.append(posting)
                continue
            tried = replace(posting, attempts=posting.attempts + 1)
            try:
                thread = operations.thread_of(store, posting)
                began = carry(
                    Alert(**posting.content),
                    posting.destination,
                    posting.suite,
                    settings,
                    key=posting.posting_id,
                    thread=thread,
                )
                tried = replace(tried, sent_at=now(), thread=began, error=None)
            except CallError as error:
                wait = min(
                    _LONGEST_RETRY_AFTER, error.retry_after or min(_LONGEST_BACKOFF, 2 ** min(posting.attempts, 10))
                )
                tried = replace(
                    tried, error=f"{posting.destination}: {error}", retry_at=now() + timedelta(seconds=wait)
                )
                waiting.append(tried)
            operations.save(store, [tried])
            log(
                "alert_sent" if tried.sent_at else "alert_not_sent",
                "info" if tried.sent_at else "error",
                destination=tried.destination,
                error=tried.error,
            )
    return waiting
