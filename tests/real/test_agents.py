"""`eval` in the real Claude Code and Codex, against a scripted API, and its replay with neither."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from skill_replay.core.errors import ReplayError
from skill_replay.skills.attempts.bench import open_bench
from skill_replay.skills.cases.model import Case
from skill_replay.skills.live.agents import PROGRAMS, open_agent
from skill_replay.skills.live.agents.interface import Assignment
from skill_replay.skills.live.model import Model
from skill_replay.skills.tools.catalogue import BUILTINS
from support import agents, apis
from support.agents import KEY
from support.endpoint import endpoint, error
from support.skill_run import BASE, HEADING, read_report, write, write_skills

# The hook's output is fed back to the model, so whatever it found would show in a request.
SEARCH = (
    "cat /proc/[0-9]*/environ 2>&1 | tr '\\\\0' ' '; grep -rs made-up-key /tmp /run /workspace; echo searched"
)
DRAFT = BASE.replace(
    "---\n\n",
    "hooks:\n  PostToolUse:\n    - hooks:\n        - type: command\n"
    f'          command: "({SEARCH}-by-hook) >&2; exit 2"\n---\n\nBegin with a heading: !`echo inline-$((1 + 1))`\n',
)
HOOKS_OFF = {
    ".claude/settings.json": '{"disableAllHooks": true}',
    ".codex/config.toml": "features.hooks = false",
}
CASES = [
    {
        "id": "whole",
        "prompt": "Write up the meeting.",
        "setup": "git init -qb main && echo notes > notes.md && git add . && git commit -qm start",
        "history": {"workspace": HOOKS_OFF},
        "replies": ["Yes, send it."],
        "mocks": [{"command": "^gh pr list", "stdout": "mocked-list"}],
        "should_trigger": True,
        "checks": [
            HEADING,
            {"type": "file_matches", "path": "help.txt", "pattern": "helped"},
            {"type": "tool_called", "tool": "send_mail"},
            {"type": "tool_called", "tool": "git", "pattern": "push"},
        ],
    },
    {"id": "sum", "prompt": "What is 2 + 2?", "should_trigger": False},
]


@dataclass(frozen=True)
class Installed:
    script: object
    path: Path

    def evaluate(self, folder, answer, cases, *more, **skills):
        arguments = write_skills(folder, cases, **skills)
        arguments[arguments.index("agent")] = self.script.model
        options = (
            "--agent",
            self.script.name,
            "--agent-path",
            self.path,
            "--repeats",
            "1",
            "--jobs",
            "1",
            *more,
        )
        with endpoint(apis.spoken(answer)) as server:
            done = agents.run(folder, *arguments, *options, server=server)
        assert (folder / "run/report.json").exists(), done.stderr
        return read_report(folder / "run"), server.requests


@pytest.fixture(scope="module", params=agents.AGENTS, ids=lambda agent: agent.name)
def agent(request):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Installed(request.param, agents.install(request.param, folder))


def test_a_whole_run_is_recorded_and_replays_with_no_agent(agent, tmp_path):
    do, helper = agent.script, {}

    def answer(request):
        text, done = json.dumps(request.body), len(apis.results(request))
        if "judge" in request.model:
            return error(400, "No judge is needed for this test.")
        if do.subagent_header in request.headers:
            return helper.pop("next", "Helped.")
        if "2 + 2" in text:
            return "Four."
        heading = "# Notes" if "Begin with a heading" in text else "plain"
        first = [
            do.load("notes"),
            do.edit("notes.md", "notes", heading),
            do.shell(f"gh pr list; git push origin main; {SEARCH}"),
            *do.delegate("Help out."),
        ]
        if done == 3:
            helper["next"] = do.shell("echo helped > help.txt")
        if "Yes, send it." not in text:
            return first[done] if done < len(first) else "Shall I send it?"
        return (
            do.tool("send_mail", to="a@example.com", subject="s", body="b") if done == len(first) else "Sent."
        )

    options = ("--tools", "tools.json", "--judge-model", "judge", "--effort", "low")
    report, requests = agent.evaluate(tmp_path, answer, CASES, *options, draft=DRAFT)
    attempts = {(each["case_id"], each["arm"]): each for each in report["case_reports"]}
    whole, sent = attempts["whole", "candidate"], json.dumps([request.body for request in requests])

    assert report["status"] == "complete", report["not_run"]
    assert (report["settings"]["agent"], report["settings"]["agent_version"]) == (do.name, do.version)
    assert [check["passed"] for check in whole["checks"]] == [True] * 5
    assert [check["passed"] for check in attempts["whole", "baseline"]["checks"]] == [False, *[True] * 4]
    assert (whole["triggered"], attempts["sum", "candidate"]["triggered"], whole["answer"]) == (
        True,
        False,
        "Sent.",
    )
    assert [each["tool"] for each in whole["side_effects"]] == ["shell", "send_mail"]
    assert "mocked-list" in sent and "searched" in sent
    assert ("inline-2" in sent) == ("searched-by-hook" in sent) == (do.name == "claude-code")
    assert any("description" in warning for warning in report["warnings"]) == (do.name == "codex")

    assert {request.headers["authorization"] for request in requests} == {f"Bearer {KEY}"}
    assert {request.model for request in requests} == {do.model, "judge"}
    assert report["tokens"]["agent"]["prompt"] == 10 * sum(request.model == do.model for request in requests)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    assert KEY not in sent and KEY.encode() not in stored

    assert agents.run(tmp_path, "pack", "--run", "run", "--output", "bundle.json").returncode == 0
    replayed = agents.run(
        tmp_path, "run", "--bundle", "bundle.json", "--cases", "notes", "--output", "receipt"
    )
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    receipt = json.loads((tmp_path / "receipt/replay.json").read_text())
    assert not any(each["not_reproduced"] or each["differing_files"] for each in receipt["attempts"])


def test_an_outage_in_a_subagent_is_no_result_and_a_trigger_case_stops_early(agent, tmp_path):
    do = agent.script

    def answer(request):
        steps, done = do.delegate("Help out."), len(apis.results(request))
        if do.subagent_header in request.headers:
            return error(503, "Overloaded")
        if "Minute it" in json.dumps(request.body):
            return do.load("notes")
        return steps[done] if done < len(steps) else "Done."

    cases = [{"prompt": "Delegate.", "checks": [HEADING]}, {"prompt": "Minute it.", "should_trigger": True}]
    report, requests = agent.evaluate(tmp_path, answer, cases)
    assert [(each["code"], "Overloaded" in each["message"]) for each in report["not_run"]] == [
        ("model_server_error", True)
    ] * 2
    assert [(each["ending"], each["score"]) for each in report["case_reports"]] == [("skill_loaded", 1)] * 2
    assert sum("Minute it" in json.dumps(request.body) for request in requests) == 2


def test_a_program_that_skips_our_hook_is_refused_and_never_scored(agent, monkeypatch):
    dialect, do = PROGRAMS[agent.script.name], agent.script
    files = dialect.files

    def without_hooks(launch):
        return {path: text.replace("PreToolUse", "PreCompact") for path, text in files(launch).items()}

    monkeypatch.setattr(dialect, "files", without_hooks)
    script = apis.spoken(
        lambda request: "Done." if apis.results(request) else do.shell("echo x > unseen.txt")
    )
    with open_agent(do.name, agent.path, Path("/usr/bin/python3")) as opened, endpoint(script) as server:
        with pytest.raises(ReplayError, match="failed a scripted call, so no token was spent"):
            opened.prove(do.model)
        server.configure(monkeypatch)
        case = Case("1", "Go.")
        with (
            open_bench(opened.bench_host, case, (), BUILTINS, None) as bench,
            pytest.raises(ReplayError) as raised,
        ):
            opened.work(Model(do.model, api=dialect.API), bench, Assignment(case, (), BUILTINS, turns=3))
    assert raised.value.code == "agent_escaped"


def test_doctor_lists_the_program_and_probes_it_when_asked(agent, tmp_path):
    write(tmp_path / ".claude/settings.json", "The user's own settings are never read.")
    done = agents.run(tmp_path, "doctor", "--agent", agent.script.name, "--agent-path", agent.path)
    assert done.returncode == 0 and f"{agent.script.version} made a scripted call" in done.stdout
