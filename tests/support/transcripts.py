"""Model-written transcripts in each format that `cases` reads."""

import json

FOLDER = "/home/ada/project"
BODY = "# Release notes\n\nWrite NOTES.md, breaking changes first.\n"


def skill_text(name="release-notes", body=BODY, extra=""):
    return f"---\nname: {name}\ndescription: Write release notes from the commit log.\n{extra}---\n{body}"


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def own(id, task="Write release notes.", skills=("release-notes",), **fields):
    skills = [{"name": skill} if isinstance(skill, str) else skill for skill in skills]
    run = {"id": id, "task": task, "accepted": True, "result": "Done.", "skills": skills}
    return {"schema_version": "skill-history-v1"} | run | fields


class Claude:
    """A Claude Code session, built by chained calls."""

    def __init__(self, session="s1", time="2026-01-02T03:04:05Z"):
        self.records = []
        self._common = {"sessionId": session, "cwd": FOLDER, "timestamp": time}

    def add(self, role, content, **fields):
        self.records.append(
            {"type": role, "message": {"role": role, "content": content}} | self._common | fields
        )
        return self

    def ask(self, text, **fields):
        return self.add("user", text, **fields)

    def say(self, text, **fields):
        return self.add("assistant", [{"type": "text", "text": text}], **fields)

    def load(self, name="release-notes", body=BODY):
        return self.ask(
            f"Base directory for this skill: {FOLDER}/.claude/skills/{name}\n\n{body}", isMeta=True
        )

    def call(self, name, result="ok", failed=False, /, **arguments):
        id = f"call{len(self.records)}"
        self.add("assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}])
        return self.add(
            "user", [{"type": "tool_result", "tool_use_id": id, "content": result, "is_error": failed}]
        )


def codex(*items, session="c1"):
    """Items are `(role, text)` or `(tool, arguments, output)`."""
    records = [{"type": "session_meta", "payload": {"id": session, "cwd": FOLDER}}]
    for number, (who, *what) in enumerate(items):
        if len(what) == 1:
            payloads = [
                {"type": "message", "role": who, "content": [{"type": "input_text", "text": what[0]}]}
            ]
        else:
            output = f"Wall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n{what[1]}"
            payloads = [
                {
                    "type": "function_call",
                    "name": who,
                    "arguments": json.dumps(what[0]),
                    "call_id": f"c{number}",
                },
                {"type": "function_call_output", "call_id": f"c{number}", "output": output},
            ]
        records += [{"type": "response_item", "payload": payload} for payload in payloads]
    return records
