"""The commands in docs/reviewing.md, run in order against a real repository."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.programs import GOOD, IGNORES_EMPTY_ERRORS, read_json
from support.repository import IDENTITY, commit, git
from support.workflow import ROOT


def test_the_guide_works_as_written(tmp_path):
    commit(tmp_path / "origin", {"README.md": "A project.\n"})
    git(tmp_path, "clone", "--quiet", "origin", "clone")
    for name, text in {
        "baseline.py": IGNORES_EMPTY_ERRORS,
        "candidate.py": GOOD,
        "protocol.md": "Once.",
    }.items():
        (tmp_path / name).write_text(text)
    (tmp_path / ".ssh").mkdir()
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / ".ssh/id_ed25519"], check=True
    )

    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/reviewing.md").read_text(), re.DOTALL)
    script = "".join(block for block in blocks if not block.startswith("gh "))
    env = IDENTITY | {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-euc", script], cwd=tmp_path / "clone", env=env, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    assert result.stdout.count("MATCH: regenerated") == 2 and "Signed by SHA256:" in result.stdout
    receipt = read_json(tmp_path / "clone/receipts/parser-1/replay.json")
    assert receipt["evidence_commit"] == git(tmp_path / "origin", "rev-parse", "evidence/parser-1")
    assert receipt["guidance"]["disposition"] == "review_observed_improvement"
    assert "replay.json.dsse" in git(tmp_path / "clone", "ls-tree", "-r", "main")
