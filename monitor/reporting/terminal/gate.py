"""A gate's result."""

from monitor.reporting import gate_files, sentences
from monitor.reporting.terminal.comparison import flips
from monitor.reporting.terminal.page import Page
from monitor.workflows.gate import GateResult

TONES = {"pass": "good", "fail": "bad", "inconclusive": "unsure"}


def gate(page: Page, result: GateResult) -> None:
    page.decision(gate_files.headline(result), TONES[result.verdict], gate_files.context(result))
    for check in sorted(result.checks, key=lambda check: ("fail", "inconclusive", "pass").index(check.verdict)):
        scorer = result.scorers[check.metric]
        page.decision(
            f"  {check.verdict}",
            TONES[check.verdict],
            f"{sentences.rule(scorer, check)}: {sentences.finding(scorer, check)}",
        )
        if check.advice:
            page.line(f"    {check.advice}")
    page.warnings(result.warnings)
    if result.tags:
        page.heading("Tags that lost most")
        page.line(f"  {sentences.tag_changes(result.scorers[result.metric], result.tags)}")
    if result.worse:
        page.heading("Cases that fell most")
        flips(page, result.worse)
