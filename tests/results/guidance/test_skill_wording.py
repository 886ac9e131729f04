"""What an author must not miss in the report of a real `eval`."""

import pytest

from support.endpoint import call, completion, endpoint
from support.skill_run import case, has_draft, in_turn, notes, read_report, with_judge, write_skills


@pytest.fixture
def evaluate(cli, tmp_path):
    def run(agent, *cases):
        arguments = write_skills(tmp_path, cases)
        with endpoint(with_judge(agent)) as server:
            result = cli(*arguments, "--tools", "tools.json", "--repeats", "1", cwd=tmp_path, env=server.env)
        result.report, result.markdown = (
            read_report(tmp_path / "run"),
            (tmp_path / "run/report.md").read_text(),
        )
        return result

    return run


def test_scores_that_show_little_are_said_to(evaluate):
    def agent(request):
        if not has_draft(request):
            return completion("I wi", finish_reason="length")
        return in_turn(request, notes("meeting 2" in request.text))

    result = evaluate(agent, case(1), case(2, history={"run": "s:1", "source_run": True}))
    for text in (result.stdout, result.markdown):
        assert "Both arms scored 0 in 1 case" in text
        assert "written from 1 of the improved cases" in text
        assert (
            "Cut off by the token cap, and graded as they stood: 2 of the baseline's attempts, 0 of" in text
        )


def test_a_regression_with_every_check_passing_is_explained(evaluate):
    def agent(request):
        fields = {"to": "bo@example.com"} if has_draft(request) else {"to": "ines@example.com", "body": "b"}
        return in_turn(request, notes(True), call("send_mail", subject="s", **fields))

    markdown = evaluate(agent, case(1)).markdown
    assert "- Case 1: `send_mail` lacked a required argument (baseline 0, candidate 1)." in markdown
    assert "- Case 1: `send_mail` was judged to have wrong arguments (baseline 0, candidate 1)." in markdown


def test_a_mail_sent_twice_is_a_duplicate_and_a_second_push_is_not(evaluate):
    push, mail = call("shell", command="git push"), call("shell", command="echo Hi | mail ines")
    result = evaluate(lambda request: in_turn(request, [push, push, mail, mail]), case(1))
    assert [each["call"] for each in result.report["case_reports"][0]["penalties"]] == [3]
    assert "`shell` was sent twice" in result.markdown
