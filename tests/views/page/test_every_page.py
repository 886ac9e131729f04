"""What holds for the page of every kind of evidence, released or new."""

import json
import re
from html import unescape
from pathlib import Path

import pytest

from skill_replay.replay import formats
from skill_replay.replay.preview import as_page

RELEASED = Path(__file__).parents[2] / "released"


@pytest.fixture(scope="module")
def pages(results):
    files = [*RELEASED.rglob("replay.json"), *RELEASED.rglob("report.json")]
    warned = results["skill"] | {"warnings": [f"Warning {number}." for number in range(12)]}
    documents = [warned, *results.values(), *(json.loads(file.read_bytes()) for file in files)]
    return [
        (
            formats.of_result(each).reader.review(each),
            as_page(each).partition('<div id="raw">')[0] + '<a id="raw">',
        )
        for each in documents
    ]


def words(html):
    return " ".join(unescape(re.sub("<[^>]*>", "", html)).split())


def test_every_step_links_to_a_place_on_the_page(pages):
    for review, page in pages:
        targets = re.findall('<a href="#([^"]*)">Evidence</a>', page)
        assert len(targets) == len(review.conclusion.next_steps) and "raw" not in targets
        assert [page.count(f' id="{target}"') for target in targets] == [1] * len(targets)


def test_the_conclusion_holds_every_warning_and_what_the_decision_means(pages):
    for review, page in pages:
        shown, conclusion = words(page[page.index("<main>") : page.index("</section>")]), review.conclusion
        for text in (
            conclusion.meaning,
            *conclusion.reasons,
            *conclusion.warnings,
            *conclusion.missing_evidence,
        ):
            assert text in shown
        assert "ublish" in conclusion.meaning or not review.comparison.of_skills


def test_no_check_is_called_by_its_stored_name(pages):
    for _, page in pages:
        assert not re.search(
            r"\d\. (file_matches|output_matches|tool_called|tool_not_called|command) ", words(page)
        )


def test_only_a_delivered_result_is_offered_for_verifying(results):
    gaps = json.loads((RELEASED / "own-tasks/gaps/report.json").read_bytes())
    for document in (results["inconclusive"], results["pairs"] | {"pairs": []}, gaps):
        assert "skill-replay verify" not in as_page(document)
    assert all("skill-replay verify" in as_page(results[kind]) for kind in ("receipt", "pairs"))
