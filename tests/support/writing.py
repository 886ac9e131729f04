"""A scripted model that writes cases for the skill of `support.skill_run`. Its cases are model-written."""

import json

RULE = "Write the notes to notes.md."


def task(number=1, **changes):
    return {
        "name": "Write up a meeting",
        "prompt": f"Write up meeting {number} from talk.txt.",
        "files": [{"path": "talk.txt", "content": "We ship on Friday.\n"}],
        "tests": [RULE],
        "checks": [{"type": "file_matches", "path": "notes.md", "pattern": "Friday"}],
        "solution": work("cp talk.txt notes.md"),
    } | changes


def aimed(number=1, **changes):
    """For the draft's rule, "Begin with a heading."."""
    checks = [{"type": "file_matches", "path": "notes.md", "pattern": r"(?s)^# .*Friday"}]
    solution = work("echo '# Notes' | cat - talk.txt > notes.md")
    return task(number, checks=checks, solution=solution, mistake=work("cp talk.txt notes.md")) | changes


def work(*commands, answer="Done."):
    return {"commands": list(commands), "answer": answer}


def question(request):
    return json.loads(request.messages[1]["content"])


def careful(request):
    asked, keys = question(request), request.schema["properties"]
    number = len(asked.get("prompts_in_the_suite", ())) + 1
    if "prompt" not in keys:
        return {key: task()[key] for key in keys}
    if "checks" in keys:
        return aimed(number) if "mistake" in keys else task(number)
    prompt = (
        f"Book a room for {number}."
        if "near miss" in asked["assignment"]
        else f"Take minutes of call {number}."
    )
    return {"prompt": prompt} | ({"should_trigger": True} if "should_trigger" in keys else {})
