import pytest

from monitor.scoring.extraction import without_fences, without_reasoning
from monitor.scoring.metrics.numbers import number_in
from tests.projects import value

SCHEMA = {"type": "object", "properties": {"day": {"type": "string", "format": "date"}}, "required": ["day"]}


def scored(project, metric, pairs, code=0, **suite):
    """The run of a suite whose cases are (expected, answer) pairs."""
    project.suite(
        [{"id": f"c{i}", "input": f"q{i}", "expected": e} for i, (e, _) in enumerate(pairs)], metrics=[metric], **suite
    )
    project.recorded([answer for _, answer in pairs])
    return project.run(code=code)


def test_squads_normalisation_hides_a_sign_and_strict_mode_does_not(project):
    pairs = [("-1.5", "15"), ("Paris", " paris ")]
    assert value(scored(project, "exact_match", pairs)) == 1
    assert "{exact_match: {strict: true}}" in project("check").out
    assert value(scored(project, {"exact_match": {"strict": True}}, pairs)) == 0.5
    assert "strict" not in project("check").out


def test_token_f1_takes_the_best_alternative(project):
    assert value(
        scored(project, "token_f1", [(["blue", "the red car"], "A red bus, car!")]), "token_f1"
    ) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("About −1.5.", -1.5),
        ("$1,234.50", 1234.5),
        ("1.234,5", 1234.5),
        ("3,5", 3.5),
        ("1 200", 1200),
        ("2e3", 2000),
        (".5", 0.5),
        ("7, I said 7", 7),
        ("3 or 4", None),
        ("3-4", None),
        ("1.2.3", None),
        ("1e999", None),
        ("many", None),
    ],
)
def test_numbers(text, number):
    assert number_in(text, ".") == number


def test_an_answer_without_a_number_is_invalid_and_never_an_error_of_zero(project):
    pairs = [("10", "12"), ("5", "It is 4."), ("3", "no idea")]
    run = scored(project, "mae", pairs)
    assert (value(run, "mae"), run["metrics"]["mae"]["n"], run["unscored"]) == (1.5, 2, {"mae": 1})
    assert value(run, "valid_rate") == pytest.approx(2 / 3)
    assert value(scored(project, {"mae": {"penalty": 9}}, pairs), "mae") == 4


def test_a_number_that_can_be_read_two_ways_is_not_guessed(project):
    pairs = [("2,5", "2,5"), ("1,234", "1")]
    assert "two ways" in scored(project, "mae", pairs, code=2)["error"]
    assert value(scored(project, {"mae": {"decimal": ","}}, pairs), "mae") == pytest.approx(0.117)


def test_json_schema_checks_formats_and_names_the_failing_path(project):
    answers = [
        '{"day": "2026-03-01"}',
        'Here:\n```json\n{"day": "2026-03-01"}\n```',
        '{"day": "soon"}',
        '{"day": NaN}',
        "",
    ]
    run = scored(
        project, {"json_schema": {"schema": project.write("schema.json", SCHEMA)}}, [(None, a) for a in answers]
    )
    assert value(run, "json_schema") == value(run, "valid_rate") == 0.4
    assert project.case("c2")["scores"]["json_schema"]["reasoning"].startswith("$.day: ")


def test_a_remote_reference_is_refused(project, serve):
    server = serve(lambda call: {})
    assert (
        "not inside the schema"
        in scored(project, {"json_schema": {"schema": {"$ref": server.url}}}, [(1, "1")], code=2)["error"]
    )
    assert server.calls == []


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("<think>No? [no]</think>\nYes", "Yes"),
        ("only a closing tag</think> Yes", "Yes"),
        ("Yes <thinking>cut off", "Yes"),
        ("```json\n{}\n```", "{}"),
        ("```sql\nSELECT 1", "SELECT 1"),
        ("```yes```", "yes"),
        ("a < b > c", "a < b > c"),
    ],
)
def test_reasoning_and_fences_are_stripped(raw, clean):
    assert without_fences(without_reasoning(raw)) == clean


def test_metrics_see_the_extracted_answer_and_the_raw_one_is_kept(project):
    raw = "<think>[no]</think>[No], or rather [YES]"
    extract = {"regex": r"\[(yes|no)\]", "pick": "last", "ignore_case": True}
    run = scored(project, "exact_match", [("yes", raw), ("yes", "yes")], extract=extract)
    assert (value(run), value(run, "valid_rate"), run["errors"]) == (0.5, 0.5, 0)
    assert (project.case()["answer"], project.case()["extracted"]) == (raw, "YES")


def test_an_accent_is_the_same_in_one_character_or_two(project):
    one, two = "caf\u00e9", "cafe\u0301"
    assert value(scored(project, "exact_match", [(two, one), ([two], one), (one, two)])) == 1
