"""Peak memory of `skill-replay cases` on a large history, in each way that one is stored.

    python tests/benchmarks/history_memory.py [GIGABYTES]

Every run suits the draft and is newer than the last, so each is turned into a case: the most work that
selection can be given. Time is shown against only parsing the same JSON. Exits 1 at 300 MB or more.
"""

import json
import random
import string
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.transcripts import FOLDER, Claude, skill_text

LIMIT_MB = 300
NOTES = "1\tfix: handle empty input 🎉\n" * 1500  # One emoji makes Python hold four bytes a character.


def task(number):
    draw = random.Random(number)
    return " ".join("".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(8))


def claude_session():
    for number in count():
        run = (
            Claude(time=(datetime(2026, 1, 1) + timedelta(minutes=number)).isoformat())
            .ask(task(number))
            .load()
        )
        run.call("Read", NOTES, file_path=f"{FOLDER}/log{number}.txt").call("Bash", NOTES, command="git log")
        run.call("Write", file_path=f"{FOLDER}/NOTES.md", content=NOTES).call("mcp__mail__send", to="team")
        if number % 1000 == 100:  # Lines just under the longest that is read, and far over it.
            run.call("Bash", "🎉" + "a" * 8_000_000, command="cat big").call(
                "Bash", "a" * 40_000_000, command="ls"
            )
        yield from run.say("Done.").records


def chat_messages():
    yield {"role": "system", "content": skill_text()}
    for number in count():
        call = {"id": "a", "function": {"name": "read_file", "arguments": '{"path": "log.txt"}'}}
        yield {"role": "user", "content": task(number)}
        yield {"role": "assistant", "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": "a", "content": NOTES}
        yield {"role": "assistant", "content": "Done."}


def write(path, records, size, opening="", separator="\n", closing="\n"):
    """Returns the seconds that parsing the records takes."""
    parsing = 0
    with path.open("wb") as file:
        for number, record in enumerate(records):
            text = json.dumps(record, ensure_ascii=False)
            file.write(f"{separator if number else opening}{text}".encode())
            start = time.perf_counter()
            json.loads(text)
            parsing += time.perf_counter() - start
            if file.tell() >= size:
                break
        file.write(closing.encode())
    return parsing


def measure(skill, history):
    output = history.with_name(f"{history.stem}-evals.json")
    # A small process starts it, since a child's peak includes that of the process it was forked from.
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "usage = resource.getrusage(resource.RUSAGE_CHILDREN); print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime)"
    )
    command = [sys.executable, "-m", "skill_replay", "cases", skill, "--base", skill, "--history", history]
    kibibytes, seconds = subprocess.check_output(
        [sys.executable, "-c", meter, *command, "--output", output]
    ).split()
    assert len(json.loads(output.read_bytes())["evals"]) == 10
    return int(kibibytes) * 1024 / 1e6, float(seconds)


def main(gigabytes="1"):
    size, peaks = float(gigabytes) * 1e9, []
    for title, name, records, frame in (
        ("One Claude Code session", "session.jsonl", claude_session(), ()),
        ("One chat log on one line", "chat.json", chat_messages(), ('{"messages": [', ",", "]}")),
    ):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "notes.md").write_text(skill_text())
            parsing = write(Path(folder, name), records, size, *frame)
            peak, seconds = measure(Path(folder, "notes.md"), Path(folder, name))
        print(
            f"{title}, {gigabytes} GB: {peak:.0f} MB, {seconds:.0f} s of CPU, {seconds / parsing:.1f} × parsing"
        )
        peaks.append(peak)
    return int(max(peaks) >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
