"""What Slack does with a message that it won't take."""

import pytest

from monitor.daemon.couriers import carry
from monitor.errors import CallError
from monitor.reporting.alerts import Alert
from monitor.workspace.alerts import AlertSettings

ALERT = Alert("resolved", "s/p recovered", [("Why", "*not bold*")])


def by_webhook(url):
    return carry(ALERT, "slack", None, AlertSettings(slack={"webhook_url": url}), key="k")


def by_bot(url, thread=None):
    settings = AlertSettings(slack={"bot_token": "xoxb-0123456789", "channel": "#all", "api_url": url})
    return carry(ALERT, "slack", None, settings, key="k", thread=thread)


def refusal(code):
    return {"ok": False, "error": code}


def test_a_mistyped_webhook_that_is_redirected_to_a_page_has_not_delivered(project, serve):
    server = serve(lambda call: (200, "<html>Docs</html>") if call.path == "/" else (302, "", {"Location": "/"}))
    project.set("alerts", "slack", {"webhook_url": f"{server.url}/services/mistyped"})
    assert "HTTP 302: the address leads somewhere else" in project("alerts", "test", code=4).err
    assert [call.method for call in server.calls] == ["POST"]


@pytest.mark.parametrize(
    ("send", "fault"),
    [
        (by_webhook, (400, "invalid_blocks")),
        (by_bot, refusal("invalid_blocks")),
        (by_bot, refusal("msg_blocks_too_long")),
    ],
)
def test_refused_blocks_are_sent_again_as_unformatted_text(slack, send, fault):
    slack.faults = [fault]
    send(slack.url)
    [message] = slack.messages
    assert "Why: *not bold*" in message["text"] and "blocks" not in message and message["mrkdwn"] is False


def test_a_webhook_that_refuses_the_text_too_says_why(slack):
    slack.faults = [(400, "invalid_blocks"), (400, "invalid_payload")]
    with pytest.raises(CallError, match="HTTP 400: invalid_payload"):
        by_webhook(slack.url)


@pytest.mark.parametrize("code", ["restricted_action_thread_locked", "cannot_reply_to_message"])
def test_a_thread_that_takes_no_replies_does_not_hold_back_the_recovery(slack, code):
    slack.faults = [refusal(code)]
    by_bot(slack.url, thread="1.0")
    assert [(message["text"], message.get("thread_ts")) for message in slack.messages] == [("s/p recovered", None)]


def test_the_bots_rate_limit_says_how_long_to_wait(slack):
    slack.faults = [(429, refusal("ratelimited"), {"Retry-After": "30"})]
    with pytest.raises(CallError, match="ratelimited") as raised:
        by_bot(slack.url, thread="1.0")
    assert (raised.value.retry_after, slack.messages) == (30, [])
