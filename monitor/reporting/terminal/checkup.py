"""What `check` found."""

from monitor.reporting import sentences, wording
from monitor.reporting.terminal.page import Page
from monitor.workflows.check import Checkup

_TONES = {"ok": "good", "note": "", "warning": "unsure", "problem": "bad"}


def checkup(page: Page, found: Checkup) -> None:
    problems = sum(finding.level == "problem" for finding in found.findings)
    if problems:
        page.decision("NOT READY", "bad", wording.count(problems, "problem"))
    else:
        page.decision("READY", "good", "no problems")
    for finding in found.findings:
        page.decision(f"  {finding.level:<7}", _TONES[finding.level], f"{finding.subject}: {finding.message}")
    if found.estimates:
        page.heading("A run's cost, estimated from one case")
        page.table(
            ["suite", "pipeline", "cases", "pipeline cost", "judges, at most"],
            [
                [
                    row.suite,
                    row.pipeline,
                    f"{row.cases:,}",
                    wording.money(row.pipeline_usd),
                    wording.money(row.judge_usd),
                ]
                for row in found.estimates
            ],
            right=(2, 3, 4),
        )
    for outlook in found.series:
        page.heading(f"{outlook.suite}/{outlook.pipeline}, after {wording.count(outlook.runs, 'run')}")
        page.line(f"  {sentences.sensitivity(outlook.scorer, outlook.smallest_drop)}")
        if outlook.unchanged_passes_gate is not None:
            caveat = ", if it answers the same every time: one run can't show its noise" * (outlook.baseline_runs == 1)
            page.line(
                f"  An unchanged pipeline passes the gate about {outlook.unchanged_passes_gate:.0%} of the time{caveat}."
            )
