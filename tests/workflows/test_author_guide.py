"""The commands in docs/changing-a-skill.md, typed in order in a real repository."""

import re
import shlex
import subprocess

from support.endpoint import call, endpoint
from support.playback import read_receipt
from support.repository import commit, git
from support.skill_run import BASE, DRAFT, has_draft, in_turn, read_report, write
from support.workflow import ROOT
from support.writing import careful

SKILL = "skills/notes/SKILL.md"


def model(request):
    if request.schema:
        return careful(request)
    prompt = request.messages[1]["content"]
    if not prompt.startswith("Write up"):
        return in_turn(request, *[call("read_file", path=f"/{SKILL}")] * prompt.startswith("Take minutes"))
    notes = "echo '# Notes' | cat - talk.txt" if has_draft(request) else "cat talk.txt"
    return in_turn(request, call("shell", command=f"{notes} > notes.md"))


def test_the_guide_works_as_written(cli, tmp_path):
    commit(tmp_path, {SKILL: DRAFT})
    git(tmp_path, "switch", "--quiet", "--create", "shorter")
    reworded = BASE.replace("meeting notes", "meeting notes and minutes")
    write(tmp_path / SKILL, reworded)

    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/changing-a-skill.md").read_text(), re.DOTALL)
    with endpoint(model) as server:
        done = [
            cli(*words[1:], cwd=tmp_path, env=server.env)
            if words[0] == "skill-replay"
            else subprocess.run(words, cwd=tmp_path)
            for words in map(shlex.split, "".join(blocks).splitlines())
        ]

    assert [each.returncode for each in done] == [3, 0, 0, 3, 0, 0, 0, 0, 0], done
    assert done[1].stdout.endswith("Next: run eval.\n")
    assert "Fail: " in done[3].stdout and ": skill-replay blame run\n" in done[3].stdout
    assert (tmp_path / SKILL).read_text() == DRAFT.replace(BASE, reworded)
    assert {each["arm"] for each in read_report(tmp_path / "run-2")["case_reports"] if each["reused"]} == {
        "baseline"
    }
    assert read_receipt(tmp_path / "receipt/replay.json")["gate"]["decision"] == "pass"
