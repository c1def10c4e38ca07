"""`alerts`."""

from typing import Annotated

import typer

from monitor.cli import console
from monitor.cli.console import AsJson
from monitor.errors import CallError, CouldNotFinish, InputError

SomeSuite = Annotated[str | None, typer.Argument(metavar="[SUITE]", help="Only this suite.")]
SomePipeline = Annotated[str | None, typer.Argument(metavar="[PIPELINE]", help="Only this pipeline.")]


def test(suite: SomeSuite = None, as_json: AsJson = False) -> None:
    """Send a sample alert, by a suite's route if one is named."""
    from monitor.daemon.couriers import carry_everywhere
    from monitor.reporting.alerts import sample
    from monitor.workspace.config import Workspace

    workspace = Workspace.load()
    if suite:
        workspace.check_name("suites", suite)
    destinations = workspace.alerts().destinations(suite)
    if not destinations:
        raise InputError(
            'Alerts have nowhere to go. Add to monitor.yaml: alerts: {slack: {webhook_url: "${SLACK_WEBHOOK_URL}"}}'
        )
    try:
        carry_everywhere(sample(suite), suite, workspace.alerts())
    except CallError as error:
        raise CouldNotFinish(f"The sample didn't arrive ({error}). Check alerts in monitor.yaml.") from None
    console.say({"sent": destinations}, as_json, f"Sent a sample to: {', '.join(destinations)}.")


def mute(
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 2h. Every mute ends.")],
    suite: SomeSuite = None,
    pipeline: SomePipeline = None,
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    as_json: AsJson = False,
) -> None:
    """Hold back alerts for a while. What is still wrong afterwards is told then."""
    import uuid

    from monitor.reporting.wording import moment
    from monitor.store import operations
    from monitor.values import now
    from monitor.workspace.config import Workspace

    workspace = Workspace.load()
    for section, name in (("suites", suite), ("pipelines", pipeline)):
        if name is not None:
            workspace.check_name(section, name)
    muted = operations.Mute(uuid.uuid4().hex, suite, pipeline, now() + console.duration(duration, "--for"), reason)
    operations.save(workspace.store, [muted])
    console.say(muted, as_json, f"Muted until {moment(muted.until)}.")


def unmute(suite: SomeSuite = None, pipeline: SomePipeline = None, as_json: AsJson = False) -> None:
    """End mutes now."""
    from dataclasses import replace

    from monitor.reporting.wording import count
    from monitor.store import operations
    from monitor.values import now

    store = console.store()
    active = operations.mutes(store, now())
    ended = [
        replace(muted, until=now())
        for muted in active
        if suite in (None, muted.suite) and pipeline in (None, muted.pipeline)
    ]
    operations.save(store, ended)
    console.say({"ended": len(ended)}, as_json, f"Ended {count(len(ended), 'mute')}.")
