"""A gate's result for a CI system: JUnit XML, and Markdown for a pull request."""

from xml.etree import ElementTree

from monitor.errors import excerpt
from monitor.redaction import harmless
from monitor.reporting import markdown, sentences, wording
from monitor.workflows.gate import GateResult


def headline(result: GateResult) -> str:
    return "INCOMPLETE" if result.status != "complete" else result.verdict.upper()


def context(result: GateResult) -> str:
    against = f" against {result.against}" if result.against else ""
    return (
        f"{result.suite}/{result.pipeline}{against}, asked {wording.count(result.repeats, 'time')} (run {result.run_id}). "
        f"Each bound is one-sided, at {result.confidence:.0%}."
    )


def junit(result: GateResult) -> str:
    """An inconclusive check is a failure if it fails the gate, skipped if it is let through, and otherwise an error."""
    name = f"{result.suite}.{result.pipeline}"
    suite = ElementTree.Element("testsuite", name=f"goldwatch.{name}")
    unsure = {"pass": "skipped", "fail": "failure", "inconclusive": "error"}[result.verdict]
    if any(check.verdict == "fail" for check in result.checks):
        unsure = "error"
    rows = [("the run is complete", None if result.status == "complete" else "error", " ".join(result.warnings))]
    for check in result.checks:
        scorer = result.scorers[check.metric]
        text = f"{check.verdict}: {sentences.finding(scorer, check)}. {check.advice or ''}".strip()
        rows.append(
            (
                sentences.rule(scorer, check),
                {"pass": None, "fail": "failure", "inconclusive": unsure}[check.verdict],
                text,
            )
        )
    for title, kind, text in rows:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=harmless(title))
        if kind:
            ElementTree.SubElement(case, kind, message=harmless(text))
    kinds = [kind for _, kind, _ in rows]
    counts = {
        "tests": len(rows),
        "failures": kinds.count("failure"),
        "errors": kinds.count("error"),
        "skipped": kinds.count("skipped"),
    }
    suite.attrib |= {key: str(count) for key, count in counts.items()}
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def pull_request(result: GateResult) -> str:
    rows = [
        [
            check.verdict.upper(),
            sentences.rule(result.scorers[check.metric], check),
            f"{sentences.finding(result.scorers[check.metric], check)}{f'. {check.advice}' if check.advice else ''}",
        ]
        for check in result.checks
    ]
    parts = [
        f"### goldwatch gate: {headline(result)}",
        markdown.text(context(result)),
        markdown.table(["verdict", "required", "found"], rows),
    ]
    parts += [f"> {markdown.text(warning)}" for warning in result.warnings]
    if result.tags:
        parts.append(
            f"**Tags that lost most:** {markdown.text(sentences.tag_changes(result.scorers[result.metric], result.tags))}"
        )
    if result.worse:
        examples = [
            [flip.id, flip.input, sentences.expected(flip.expected), flip.answer_before or "", flip.answer_after or ""]
            for flip in result.worse
        ]
        parts.append(
            markdown.table(
                ["case", "input", "expected", "before", "after"], [[excerpt(cell) for cell in row] for row in examples]
            )
        )
    return "\n\n".join(parts) + "\n"
