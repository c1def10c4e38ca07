"""The daemon's schedules and state."""

from collections.abc import Sequence

from monitor.analysis.status import ScheduleState, Status
from monitor.errors import excerpt
from monitor.reporting import wording
from monitor.reporting.terminal.page import Page


def schedules(page: Page, states: Sequence[ScheduleState]) -> None:
    if not states:
        page.line("There are no schedules. Add a file to schedules/; docs/operations.md shows one.")
        return
    page.table(
        ["schedule", "does", "when", "last", "next"],
        [
            [
                state.name,
                state.task,
                state.timing,
                f"{state.last.outcome}, {wording.moment(state.last.started_at)}" if state.last else "never",
                "\n".join(["overdue"] * bool(state.overdue_since) + [wording.moment(time) for time in state.next])
                or "disabled",
            ]
            for state in states
        ],
    )


def status(page: Page, found: Status) -> None:
    daemon = (
        "The daemon is running." if found.daemon_running else "The daemon is not running: nothing is being watched."
    )
    page.decision("HEALTHY" if found.healthy else "NEEDS ATTENTION", "good" if found.healthy else "bad", daemon)
    warnings = [
        f'Schedule "{s.name}": {excerpt(s.last.detail or "", 300)}' for s in found.schedules if s.last and s.is_failing
    ]
    warnings += [f"Alerts waiting: {found.unsent_alerts}. {found.alert_error or ''}"] * bool(found.unsent_alerts)
    warnings += [
        f"Muted until {wording.moment(mute.until)}: {mute.suite or 'everything'} {mute.pipeline or ''}"
        for mute in found.mutes
    ]
    page.warnings(warnings)
    page.heading("Schedules")
    schedules(page, found.schedules)
    if found.series:
        page.heading("Series")
        page.table(
            ["series", "state", "runs", "last run"],
            [
                [
                    f"{state.suite}/{state.pipeline}",
                    f"open incident: {state.metric}, cause {state.cause}"
                    if state.open_incident
                    else "no open incident",
                    f"{state.runs:,}",
                    wording.moment(state.last_run_at),
                ]
                for state in found.series
            ],
            right=(2,),
        )
