"""Carries one alert to Slack or to a webhook, once. Retrying is the outbox's job."""

import http.client
import json
import urllib.error
import urllib.request
import uuid
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from monitor.daemon.log import log
from monitor.errors import CallError, excerpt
from monitor.providers.policy import retry_after, status_error
from monitor.redaction import remember
from monitor.reporting import slack
from monitor.reporting.alerts import Alert
from monitor.workspace.alerts import AlertSettings, Slack

_TIMEOUT = 10
_BLOCKS_REFUSED = ("invalid_blocks", "msg_blocks_too_long")
_THREAD_REFUSED = (
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
)


def carry(
    alert: Alert, destination: str, suite: str | None, settings: AlertSettings, *, key: str, thread: str | None = None
) -> str | None:
    """Raises CallError unless it arrived. Returns the Slack thread that it began, if it began one."""
    try:
        if destination == "webhook" and settings.webhook:
            body = {"id": key, **{name: part for name, part in asdict(alert).items() if name != "file"}}
            request(remember(settings.webhook.url), settings.webhook.headers, body)
        elif destination == "slack" and (target := settings.slack_for(suite)):
            if target.webhook_url is None:
                return _by_bot(alert, target, thread)
            # Slack redirects an unknown webhook to a web page, which its own client takes for success.
            request(target.webhook_url, {}, slack.message(alert), simpler=slack.text_only(alert))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CallError(excerpt(f"{type(error).__name__}: {error}")) from error
    return None


def carry_everywhere(alert: Alert, suite: str | None, settings: AlertSettings) -> None:
    """Straight away, past the outbox."""
    for destination in settings.destinations(suite):
        carry(alert, destination, suite, settings, key=uuid.uuid4().hex)


def request(url: str, headers: Mapping[str, str], body: Any = None, *, simpler: Any = None) -> None:
    """`simpler` is sent in its place if the server answers `body` with HTTP 400."""

    class NoRedirects(urllib.request.HTTPRedirectHandler):
        """A redirect would turn the POST into a GET, which then seems to succeed."""

        def redirect_request(self, *_: Any, **__: Any) -> None:
            return None

    data = None if body is None else json.dumps(body).encode()
    try:
        sent = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
        urllib.request.build_opener(NoRedirects).open(sent, timeout=_TIMEOUT).close()
    except urllib.error.HTTPError as error:
        with error:
            said = error.read(1000).decode(errors="replace")
        if 300 <= error.code < 400:
            said = "the address leads somewhere else. Check that it is right and whole"
        if error.code != 400 or simpler is None:
            raise status_error(error.code, said, _lower(error.headers)) from None
        request(url, headers, simpler)


def _by_bot(alert: Alert, target: Slack, thread: str | None) -> str | None:
    from slack_sdk import WebClient
    from slack_sdk.errors import SlackApiError, SlackClientError

    client = WebClient(target.bot_token, base_url=target.api_url.rstrip("/") + "/", timeout=_TIMEOUT, retry_handlers=[])
    # Replies go in the thread. Those that change the picture are shown in the channel too.
    place: dict[str, Any] = {"channel": target.channel}
    place |= {"thread_ts": thread, "reply_broadcast": alert.kind != "reminder"} if thread else {}
    try:
        try:
            posted = client.chat_postMessage(**place, **slack.message(alert))
        except SlackApiError as error:
            if not any(code in str(error) for code in _BLOCKS_REFUSED):
                raise
            posted = client.chat_postMessage(**place, **slack.text_only(alert))
    except SlackApiError as error:
        if thread and any(code in str(error) for code in _THREAD_REFUSED):
            return _by_bot(alert, target, None)
        headers = _lower(getattr(error.response, "headers", {}))
        raise CallError(
            f"Slack said: {excerpt(str(error).rpartition('responded with:')[2])}",
            retry_after=retry_after(headers.get("retry-after")),
        ) from None
    except SlackClientError as error:
        raise CallError(excerpt(str(error))) from None
    if alert.file and Path(alert.file).is_file():
        try:
            client.files_upload_v2(file=alert.file, channel=posted["channel"], thread_ts=posted["ts"])
        except (SlackClientError, OSError) as error:
            # The summary arrived, and must not be sent twice.
            log("upload_failed", "warning", error=excerpt(str(error)))
    return None if thread else str(posted["ts"])


def _lower(headers: Any) -> dict[str, str]:
    return {name.lower(): value[0] if isinstance(value, list) else value for name, value in headers.items()}
