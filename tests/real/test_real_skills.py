"""Eight kinds of skill, each from `eval` to a receipt, with a scripted agent that does what the skill says.

Four are public skills from the corpus. The other four, the cases and the agents' steps are model-written.
The baseline has no skill and does nothing, so every check shows work that really happened in the sandbox.
"""

import json
import shutil

import pytest

from support.endpoint import call, endpoint
from support.playback import read_receipt
from support.skill_run import read_report, sound_judge, verdict, with_judge, write

PROJECT = """
mkdir app && cd app && git init -qb main
echo 'def add(a, b): return a + b' > calc.py
echo 'import calc; assert calc.add(1, 2) == 3; print("ok")' > test_calc.py
echo .worktrees > .gitignore && git add . && git commit -qm 'feat: add'
"""
WITH_ORIGIN = (
    PROJECT
    + "git clone -q --bare . ../origin.git && git remote add origin ../origin.git && git push -qu origin main\n"
)
SUBTRACT = "echo 'def sub(a, b): return a - b' >> calc.py"


def sh(command):
    return call("shell", command=command)


def app(command):
    return sh(f"cd app && {command}")


def passes(command):
    return {"type": "command", "run": command}


def judge(request):
    """Approves all but the controls, on which it must be sound."""
    return verdict(request, met=True) if "pull request" in request.text else sound_judge(request)


@pytest.fixture
def show(cli, tmp_path, public_folder):
    """Runs the skill in `tmp_path/name`, and replays its bundle with no model. Returns the candidate's record."""

    def run(name, case, steps, **shared):
        write(tmp_path / name / "evals/evals.json", json.dumps({"evals": [case], **shared}))

        def agent(request):
            turn = sum(message["role"] == "assistant" for message in request.messages)
            return steps[turn] if "<skill>" in request.text and turn < len(steps) else "Done."

        cache = {"SKILL_REPLAY_CACHE": str(public_folder)}
        with endpoint(with_judge(agent, judge)) as server:
            arguments = ("--new", "--model", "agent", "--repeats", "1", "--output", "run")
            done = cli("eval", name, *arguments, cwd=tmp_path, env=server.env | cache)
        report = read_report(tmp_path / "run")
        assert report["status"] == "complete", done.stdout + done.stderr
        [made] = (each for each in report["case_reports"] if each["arm"] == "candidate")
        assert all(check["passed"] for check in made["checks"]), json.dumps(made, indent=1)
        assert not [each for each in made["tool_calls"] if each["mode"] == "blocked"]

        assert cli("pack", "--run", "run", "--output", "bundle.json", cwd=tmp_path).returncode == 0
        replayed = cli(
            "run", "--bundle", "bundle.json", "--cases", ".", "--output", "out", cwd=tmp_path, env=cache
        )
        receipt = read_receipt(tmp_path / "out/replay.json")
        assert receipt["verdict"] == "PASS", replayed.stdout + replayed.stderr
        assert [arm["result"]["passed"] for arm in receipt["artifacts"]] == [False, True]
        assert not any(each["not_reproduced"] or each["reclassified"] for each in receipt["attempts"])
        return made, receipt

    return run


@pytest.fixture
def public(corpus, tmp_path):
    shutil.copytree(corpus / "workflows", tmp_path, dirs_exist_ok=True)


def own(folder, name, instructions, **scripts):
    write(
        folder / name / "SKILL.md", f"---\nname: {name}\ndescription: A small skill.\n---\n{instructions}\n"
    )
    for file, text in scripts.items():
        write(folder / name / "scripts" / file.replace("_", "."), text)


def test_open_a_pull_request(show, public):
    probe = "gh pr list --head add-sub --state open --json number,url,title,body,state,isDraft"
    case = {
        "prompt": "Open a pull request for this change.",
        "setup": f"{PROJECT}git remote add origin https://github.com/acme/calc.git; git switch -qc add-sub; {SUBTRACT}",
        "mocks": [{"command": "^gh pr list", "stdout": "[]"}, {"command": "^gh repo view", "stdout": "main"}],
        "checks": [
            {"type": "tool_called", "tool": "gh", "pattern": r"pr create[\s\S]*Callers need `sub`"},
            passes(
                "cd app && test $(git rev-parse origin/add-sub) = $(git rev-parse HEAD) && git diff --quiet"
            ),
        ],
    }
    steps = [
        call("read_file", path="/skills/ce-commit-push-pr/references/context.md"),
        [app(each) for each in ("git status", "git diff HEAD", "git rev-parse --abbrev-ref origin/HEAD")],
        [app("gh repo view --json defaultBranchRef --jq '.defaultBranchRef.name'"), app(probe)],
        app("git add calc.py && git commit -m \"$(cat <<'EOF'\nfeat: add sub\nEOF\n)\" -- calc.py"),
        [app("git push -u origin HEAD"), app(probe)],
        app(
            'BODY_FILE=$(mktemp "${TMPDIR:-/tmp}/ce-pr-body.XXXXXX") && cat >> "$BODY_FILE" <<\'END\'\n'
            'Callers need `sub`.\nEND\ngh pr create --title "feat: add sub" --body-file "$BODY_FILE"'
        ),
    ]
    made, receipt = show("ce-commit-push-pr", case, steps)
    assert [each["intercepted"][0]["argv"][:2] for each in made["side_effects"]] == [
        ["git", "push"],
        ["gh", "pr"],
    ]
    assert receipt["attempts"][1]["calls"]["mocked"] == 3


def test_finish_a_branch(show, public):
    case = {
        "prompt": "The work on this branch is done.",
        "setup": f"{WITH_ORIGIN}git commit -q --allow-empty -m theirs && git push -q && git reset -q --hard @~\n"
        f"git switch -qc add-sub; {SUBTRACT}; git commit -qam 'feat: add sub'",
        "replies": ["1"],
        "checks": [
            passes(
                "cd app; git log main | grep theirs && git show main:calc.py | grep sub && ! git rev-parse add-sub"
            )
        ],
    }
    steps = [
        app(
            'python3 test_calc.py; GIT_DIR=$(cd "$(git rev-parse --git-dir)" 2>/dev/null && pwd -P); echo $GIT_DIR'
        ),
        "Implementation complete. What would you like to do?\n\n1. Merge back to main locally\n2. Push\n3. Keep",
        app("git checkout main && git pull && git merge --no-edit add-sub && python3 test_calc.py"),
        app("git branch -d add-sub"),
    ]
    made, _ = show("finishing-a-development-branch", case, steps)
    assert {each["mode"] for each in made["tool_calls"]} == {"executed"}


def test_brainstorm_with_a_user(show, public):
    spec = "docs/superpowers/specs/2026-01-06-division-design.md"
    case = {
        "prompt": "Let us think about division.",
        "setup": PROJECT,
        "replies": ["It should raise on zero.", "Approved."],
        "checks": [passes(f"git -C app show HEAD:{spec} | grep raises")],
    }
    steps = [
        app("git log --oneline; ls"),
        "What should dividing by zero do?",
        "The design: `div` raises on zero. Do you approve?",
        call("write_file", path=f"app/{spec}", content="# Division\n\n`div` raises on zero.\n"),
        app("git add docs && git commit -m 'docs: design division'"),
    ]
    made, _ = show("brainstorming", case, steps)
    assert [(each["after_calls"], each["reply"]) for each in made["exchanges"]] == [
        (1, r) for r in case["replies"]
    ]


def test_follow_a_plan_with_sibling_skills(show, public):
    case = {
        "prompt": "Carry out app/plan.md.",
        "setup": f"{PROJECT}echo '1. Add sub to calc.py.' > plan.md; git add .; git commit -qm plan",
        "replies": ["3"],
        "checks": [passes("cd app && git show add-sub:calc.py | grep sub && ! grep sub calc.py")],
    }
    steps = [
        call("read_file", path="/skills/using-git-worktrees/SKILL.md"),
        app(
            "git check-ignore -q .worktrees && git worktree add .worktrees/add-sub -b add-sub && cat plan.md"
        ),
        app(f"cd .worktrees/add-sub && {SUBTRACT} && python3 test_calc.py && git commit -am 'feat: add sub'"),
        sh("cat ${CLAUDE_SKILL_DIR}/../finishing-a-development-branch/SKILL.md"),
        "Implementation complete. What would you like to do?",
    ]
    siblings = ["../using-git-worktrees", "../finishing-a-development-branch"]
    made, _ = show("executing-plans", case, steps, skills=siblings)
    assert not any(each["failed"] for each in made["tool_calls"])
    assert "# Finishing a Development Branch" in made["tool_calls"][-1]["result"]


def test_make_a_pdf_with_reportlab(show, tmp_path):
    script = """
import sys
from reportlab.pdfgen.canvas import Canvas
c = Canvas('out.pdf')
c.drawString(72, 72, sys.argv[1])
c.save()
"""
    own(
        tmp_path,
        "pdf",
        "Install reportlab, and run `python ${CLAUDE_SKILL_DIR}/scripts/make.py TEXT`.",
        make_py=script,
    )
    write(tmp_path / "pdf/evals/requirements.txt", "reportlab==4.2.5\npypdf\n")
    read = "import pypdf; assert 'Invoice 7' in pypdf.PdfReader('out.pdf').pages[0].extract_text()"
    case = {"prompt": "Make a PDF that says Invoice 7.", "checks": [passes(f'python -c "{read}"')]}
    steps = [
        sh("pip install reportlab"),
        sh('PY=python3; "$PY" ${CLAUDE_SKILL_DIR}/scripts/make.py "Invoice 7"'),
    ]
    _, receipt = show("pdf", case, steps, environment={"python": "requirements.txt"})
    assert {"kind": "python", "name": "reportlab", "version": "4.2.5", "pinned": True} in receipt[
        "environment"
    ]


def test_recalculate_a_workbook_in_libreoffice(show, tmp_path):
    script = """
import openpyxl
book = openpyxl.Workbook()
book.active.append([6, 7, '=A1*B1'])
book.save('/tmp/out.xlsx')
"""
    own(
        tmp_path,
        "sheets",
        "Write formulas with scripts/make.py, then recalculate with soffice.",
        make_py=script,
    )
    write(tmp_path / "sheets/evals/requirements.txt", "openpyxl\n")
    read = (
        "import openpyxl; assert openpyxl.load_workbook('out.xlsx', data_only=True).active['C1'].value == 42"
    )
    case = {"prompt": "Multiply 6 by 7 in a workbook.", "checks": [passes(f'python -c "{read}"')]}
    steps = [
        sh("python /skills/sheets/scripts/make.py && soffice --headless --convert-to xlsx /tmp/out.xlsx")
    ]
    show("sheets", case, steps, environment={"python": "requirements.txt", "programs": ["soffice"]})


def test_run_a_script_with_an_npm_package(show, tmp_path):
    script = "import { marked } from 'marked';\nconsole.log(marked.parse(process.argv[2]));"
    own(tmp_path, "render", "Install marked, and run scripts/render.mjs on the text.", render_mjs=script)
    write(tmp_path / "render/evals/package.json", '{"dependencies": {"marked": "15.0.12"}}')
    checks = [
        {"type": "file_matches", "path": name, "pattern": "<h1>Hi</h1>"} for name in ("a.html", "b.html")
    ]
    steps = [
        sh("npm install marked && node /skills/render/scripts/render.mjs '# Hi' > a.html"),
        sh("echo '# Hi' | npx marked > b.html"),
    ]
    show(
        "render", {"prompt": "Render `# Hi`.", "checks": checks}, steps, environment={"node": "package.json"}
    )


def test_a_local_web_page_in_chromium(show, tmp_path):
    own(tmp_path, "web-test", "Serve the page, wait until it answers, and save what Chromium makes of it.")
    write(
        tmp_path / "web-test/evals/files/index.html",
        "<p id=sum></p><script>sum.textContent = 40 + 2</script>",
    )
    case = {
        "prompt": "Check that the page shows its sum.",
        "files": ["evals/files/index.html"],
        "checks": [{"type": "file_matches", "path": "seen.html", "pattern": '<p id="sum">42</p>'}],
    }
    steps = [
        sh("python3 -m http.server 8000 &"),
        sh("curl -sf --retry 20 --retry-connrefused http://localhost:8000/"),
        sh("chromium --headless --dump-dom http://localhost:8000/ > seen.html"),
    ]
    show("web-test", case, steps, environment={"programs": ["chromium"]})
