"""Deleting text that gave no order is a note, and so is bringing a version up to date. Neither hides a lost order."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_replay.skills.diff import compare
from support.skill_texts import skill

FRAME = "# Release\n\nBe brief.\n\n{}\n\n## End\n\nBe kind."
FILES = {"references/keys.md": "Rotate the keys."}
READING = [
    "[The packaging guide](https://example.invalid/guide) - How wheels are laid out",
    "**Index of releases**: https://example.invalid/releases",
    "**twine**: An uploader for wheels",
    "**references/history.md**: When and why the format changed",
    "`assets/logo.svg` - The logo",
]
ORDERS = [
    "Never upload an unsigned wheel.",
    "Compress the archive with zstd.",
    "[The checklist](https://example.invalid/list) - You must follow it",
    "If the upload fails, see https://example.invalid/help",
    "`references/keys.md` - The signing keys",
]


def review(old, new, **options):
    return compare([skill(FRAME.format(old), FILES)], skill(FRAME.format(new), FILES), **options)


def resources(entries):
    return "## Resources\n\n" + "\n".join(f"- {entry}" for entry in entries)


def fenced(language, line):
    return f"```{language}\n{line}\n```"


@given(st.lists(st.sampled_from(READING), min_size=1, unique=True))
def test_a_list_of_further_reading_may_go(entries):
    result = review(resources(entries), "")
    assert not result.risks and "rewrite" in [note.kind for note in result.notes]
    assert review(resources(entries), "", strict=True).risks


@given(st.lists(st.sampled_from(READING), unique=True), st.sampled_from(ORDERS), st.integers(0, len(READING)))
def test_an_order_is_not_hidden_by_the_further_reading_around_it(entries, order, place):
    risks = review(resources([*entries[:place], order, *entries[place:]]), "").risks
    assert any(order in risk.text for risk in risks)


@pytest.mark.parametrize(
    ("text", "is_risk"),
    [
        ("<!-- The generated part starts here. -->", False),
        ("<!-- Never edit the part below. -->", True),
        ("<summary>Examples for Python</summary>", False),
        ("Before a release, read these:\n\n- [The guide](https://example.invalid/guide)", True),
        ("## Cloud resources\n\nThe bucket is in Frankfurt.", True),
        ("- `scripts/check.sh`: the project's own linter", True),
        ("## Required reading\n\n- [The policy](https://example.invalid/policy)", True),
        (
            "## Links\n\nCheck it against each of these:\n\n- [The policy](https://example.invalid/policy)",
            True,
        ),
        ("## Related skills\n\n- **Packager** - Build wheels", False),
        ("1. [Sign the wheel](https://example.invalid/sign)", True),
    ],
)
def test_a_remark_may_go_but_a_step_may_not(text, is_risk):
    assert bool(review(text, "").risks) == is_risk


def test_a_link_that_now_leads_elsewhere_is_a_risk():
    assert review(resources(READING), resources(READING).replace("invalid/guide", "test/other")).risks


@pytest.mark.parametrize(
    ("sentence", "is_risk"),
    [
        ("A favourite of busy teams.", False),
        ("Triggers on minutes and agendas.", True),
        ("Not suitable for email.", True),
    ],
)
def test_a_description_may_lose_a_sentence_that_only_advertises(sentence, is_risk):
    old, new = (skill(f"---\nname: a\ndescription: Takes notes. {end}\n---\n") for end in (sentence, ""))
    assert bool(compare([old], new).risks) == is_risk


GAINS = [
    "--output json",
    "--limit=20",
    "--force",
    "-y",
    "--dry-run=client",
    "-auto-approve",
    "|| true",
    "database",
]


@given(
    st.sampled_from(["```sh\n{}\n```", "Run `{}` at the end."]), st.lists(st.sampled_from(GAINS), min_size=1)
)
def test_whatever_a_command_gains_or_loses_is_a_risk(style, gains):
    short, long = style.format("deploy app"), style.format(" ".join(["deploy app", *gains]))
    assert review(short, long).risks and review(long, short).risks


@pytest.mark.parametrize(
    ("language", "old", "new", "is_risk"),
    [
        ("sh", "deploy app", "deploy app database", True),
        ("sh", "deploy app [--wait]", "deploy app [--wait] [--force]", False),
        ("sh", "deploy app [--wait] [--quiet]", "deploy app [--wait]", True),
        ("sh", "pip install tool-v1", "pip install tool-v2", True),
        ("python", 'Chat(model="gpt-4")', 'Chat(model="gpt-4.1")', False),
        ("python", 'Chat(model="gpt-4.1")', 'Chat(model="gpt-4")', True),
        ("python", 'Chat(model="gpt-4", tries=3)', 'Chat(model="gpt-5", tries=30)', True),
        ("yaml", "uses: actions/checkout@v3", "uses: actions/checkout@v4", False),
        ("yaml", "database: prod-db-1", "database: prod-db-2", True),
        ("python", 'run(["git", "push"])', 'run(["git", "push", "--force"])', True),
    ],
)
def test_an_example_may_name_a_later_version_or_another_optional_flag(language, old, new, is_risk):
    assert bool(review(fenced(language, old), fenced(language, new)).risks) == is_risk


@pytest.mark.parametrize(
    ("old", "new", "is_risk"),
    [
        ("The catalogue has 69 rules.", "The catalogue has 70 rules.", False),
        ("Ask these two questions.", "Ask these three questions.\n\nIs the tag signed?", False),
        ("Ask these two questions.", "Ask these three questions.", True),
        ("Delete the 2 oldest backups.", "Delete the 3 oldest backups.\n\nReport the backups.", True),
        ("Email 2 customers.", "Email 200 customers.\n\nIs the tag signed?", True),
        ("The catalogue has 70 rules.", "The catalogue has 69 rules.", True),
        ("Logs last 30 days.", "Logs last 31 days.\n\nIs the tag signed?", True),
    ],
)
def test_a_count_may_follow_what_was_added(old, new, is_risk):
    assert bool(review(old, new).risks) == is_risk


@pytest.mark.parametrize(
    ("new", "is_risk"),
    [
        ("a.invalid/en/docs/scaling/shards", False),
        ("b.invalid/en/docs/shards", True),
        ("a.invalid/en/docs/../../other/shards", True),
        ("a.invalid/x/en/docs/shards", True),
    ],
)
def test_a_page_may_move_deeper_into_its_own_part_of_a_site(new, is_risk):
    text = "Follow [the guide](https://{})."
    assert bool(review(text.format("a.invalid/en/docs/shards"), text.format(new)).risks) == is_risk
