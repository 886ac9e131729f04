import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from skill_replay import guidance
from skill_replay.core.text import markdown_code, markdown_text, one_line, printable
from skill_replay.evidence import schema


def receipt(baseline, candidate):
    """As little as another controller of this format writes."""
    return {
        "schema_version": "engineering-cloud-replay-v1",
        "verdict": "PASS",
        "provenance": {"task_id": "example", "grader_sha256": "0" * 64},
        "qualification": {"verdict": "PASS"},
        "artifacts": [
            {"arm": arm, "result": {"passed": all(checks.values()), "assertions": checks}}
            for arm, checks in (("baseline", baseline), ("candidate", candidate))
        ],
    }


def changed(document, path, value):
    document = parent = copy.deepcopy(document)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return document


def follow(document, reference):
    file, pointer = reference.split("#", 1)
    assert file == "replay.json"
    for key in pointer.split("/")[1:]:
        document = document[
            int(key) if isinstance(document, list) else key.replace("~1", "/").replace("~0", "~")
        ]
    return document


@pytest.mark.parametrize(
    ("baseline", "candidate", "disposition"),
    [
        (
            {"a": True, "b": False, "c": False, "d": True},
            {"a": False, "b": True, "c": False},
            "address_regression",
        ),
        ({"b": False, "c": False, "d": True}, {"b": True, "c": False}, "address_remaining_failure"),
        ({"b": False, "d": True}, {"b": True}, "obtain_valid_evidence"),
        ({"b": False, "e": True}, {"b": True, "e": True}, "review_observed_improvement"),
        ({"e": True}, {"e": True}, "no_observed_check_change"),
        ({}, {}, "obtain_valid_evidence"),
    ],
)
def test_the_disposition_is_the_first_that_applies(baseline, candidate, disposition):
    assert guidance.replay(receipt(baseline, candidate))["disposition"] == disposition


IMPROVED = receipt({"a": False}, {"a": True})
PLACES = [
    ["verdict"],
    ["qualification"],
    ["qualification", "verdict"],
    ["artifacts"],
    ["artifacts", 0],
    ["artifacts", 0, "arm"],
    ["artifacts", 1, "result"],
    ["artifacts", 1, "result", "passed"],
    ["artifacts", 1, "result", "assertions"],
    ["artifacts", 1, "result", "assertions", "a"],
]


@pytest.mark.parametrize("value", [None, 1, "true", [], {}, False], ids=repr)
def test_malformed_or_unqualified_checks_are_a_gap_and_never_an_improvement(value):
    for place in PLACES:
        advice = guidance.replay(changed(IMPROVED, place, value))
        assert advice["disposition"] == "obtain_valid_evidence" and advice["missing_evidence"], place


def test_a_failing_check_says_where_to_look_and_what_to_inspect():
    (step, _) = guidance.replay(receipt({"stream_error": True}, {"stream_error": False}))["next_steps"]
    assert (step["kind"], step["check"]) == ("inspect_failed_check", "stream_error")
    assert "error-bearing frames under HTTP 200" in step["action"]
    assert step["evidence_refs"] == ["replay.json#/artifacts/1", "replay.json#/provenance/grader_sha256"]


def test_an_all_pass_tie_claims_nothing():
    checks = dict.fromkeys("abc", True)
    text = guidance.markdown(guidance.replay(receipt(checks, checks)))
    assert text.startswith(
        "# Covered artifact checks are unchanged; no improvement was observed\n\n## What to do next"
    )
    for words in (
        "all 3 covered checks",
        "artifacts/0",
        "artifacts/1",
        "do not cover",
        "arms apart, not a rerun",
    ):
        assert words in text


checks = st.dictionaries(st.sampled_from("abcd") | st.text(max_size=5), st.booleans(), min_size=1)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "message", "advice"]), inner),
    max_leaves=5,
)


@given(checks, checks)
def test_every_check_is_sorted_once_and_every_reference_exists(baseline, candidate):
    document = receipt(baseline, candidate) | {"criteria": {name: {"advice": name} for name in baseline}}
    advice = guidance.replay(document)
    schema.validator("guidance").validate(advice)
    changes = advice["observations"][0]["changes"]
    assert sorted(name for names in changes.values() for name in names) == sorted(baseline | candidate)
    regressed = any(baseline.get(name) and not held for name, held in candidate.items())
    assert (advice["disposition"] == "address_regression") == regressed
    inspected = {step["check"] for step in advice["next_steps"] if step["kind"] == "inspect_failed_check"}
    assert inspected == {name for name, held in candidate.items() if not held}
    for step in advice["next_steps"]:
        assert all(follow(document, reference) for reference in step["evidence_refs"])


@given(st.sampled_from([*PLACES, ["error"], ["criteria"], ["provenance"], ["guidance"]]), anything)
def test_any_receipt_at_all_gets_guidance(place, value):
    document = changed(receipt({"a": True}, {"a": False}), place, value)
    advice = guidance.replay(document)
    schema.validator("guidance").validate(advice)
    assert advice["next_steps"] and guidance.markdown(advice).startswith("# ")


MARKUP = [
    "*",
    "_",
    "`",
    "``",
    "[a](b)",
    "<b>",
    "|",
    "\\",
    "#",
    "&amp;",
    "1. ",
    "12) ",
    "- ",
    "\n",
    "\x1b[2J",
    "~~",
]
hostile = st.lists(st.sampled_from([*MARKUP, "::error::", "##[error]", "\u202e", " ", "a", "世"])).map(
    "".join
)
PARSER = MarkdownIt().enable(["table", "strikethrough"])


@given(hostile.filter(str.strip))
def test_text_renders_as_itself(text):
    for markdown, kind in ((markdown_text(text), "text"), (markdown_code(text), "code_inline")):
        _, inline, _ = PARSER.parse(markdown)
        assert [(token.type, token.content) for token in inline.children] == [(kind, one_line(text, 2000))]


@given(hostile)
def test_a_receipts_text_cannot_add_markup_or_command_a_log(text):
    document = receipt({text: True}, {text: False}) | {"criteria": {text: {"advice": text}}}
    markdown = guidance.markdown(guidance.replay(changed(document, ["provenance", "task_id"], text)))
    tokens = PARSER.parse(markdown)
    assert sum(token.type == "heading_open" for token in tokens) == 4
    assert {child.type for token in tokens for child in token.children or ()} == {"text", "code_inline"}
    for output in (markdown, printable(text)):
        assert not any(sign in output for sign in ("##[", "\x1b", "\u202e"))
        assert not any(line.strip().startswith("::") for line in output.splitlines())
