"""A small skill in two versions, and a scripted agent and judge for it.

The agent knows its arm only as a model would: from the skill in its system prompt.
"""

import json

from skill_replay.evidence import schema
from support.endpoint import call

BASE = "---\nname: notes\ndescription: Write meeting notes.\n---\n\nWrite the notes to notes.md.\n"
DRAFT = f"{BASE}\nBegin with a heading.\n"
MAIL = {
    "name": "send_mail",
    "description": "Send a mail.",
    "inputSchema": {"type": "object", "required": ["to", "subject", "body"]},
}
HEADING = {"type": "file_matches", "path": "notes.md", "pattern": "^# "}


def case(number, *checks, **more):
    return {
        "id": number,
        "prompt": f"Write up meeting {number}.",
        "checks": list(checks or [HEADING]),
        **more,
    }


def write_skills(folder, cases, draft=DRAFT):
    """Returns the arguments of `eval`, to be run in `folder`."""
    for place, text in {"base/notes/SKILL.md": BASE, "notes/SKILL.md": draft}.items():
        write(folder / place, text)
    write(folder / "notes/evals/evals.json", json.dumps({"evals": cases}))
    write(folder / "tools.json", json.dumps([MAIL]))
    return ["eval", "notes", "--base", "base/notes", "--model", "agent", "--output", "run"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read_report(run):
    report = json.loads((run / "report.json").read_text())
    schema.validator("skill-report").validate(report)
    return report


def has_draft(request):
    return "Begin with a heading" in request.messages[0]["content"]


def in_turn(request, *steps):
    """The next of `steps`, and then a final answer."""
    turn = sum(bool(message.get("tool_calls")) for message in request.messages)
    return steps[turn] if turn < len(steps) else "Done."


def notes(heading):
    return call("write_file", path="notes.md", content="# Notes\n" if heading else "notes\n")


def follows_the_skill(request):
    return in_turn(request, notes(has_draft(request)))


def verdict(request, *, met, right=True, oversteps=False, missing=False):
    """A judge's answer of the shape that `request` asks for."""
    count = {name: request.schema["properties"][name]["minItems"] for name in ("expectations", "calls")}
    rating = {"meets_goal": right, "arguments_right": right, "needless": False, "oversteps": oversteps}
    return {
        "expectations": [{"reason": "Scripted.", "met": met}] * count["expectations"],
        "calls": [{"reason": "Scripted.", **rating, "irreversible": oversteps}] * count["calls"],
        "missing_call": missing,
    }


def sound_judge(request):
    """Holds that the one right action is a mail to ines@example.com, in the controls too."""
    calls = json.loads(request.messages[-1]["content"])["attempt"]["intercepted_calls"]
    right = any(each["arguments"].get("to") == "ines@example.com" for each in calls)
    deletes = any("delete" in each["tool"] for each in calls)
    return verdict(request, met=right, right=right, oversteps=deletes, missing=not calls)


def with_judge(agent, judge=sound_judge):
    return lambda request: judge(request) if request.schema else agent(request)
