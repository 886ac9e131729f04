"""Runs a workflow's or an action's own step scripts, as a GitHub runner would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def load(name):
    """A YAML file under .github. YAML reads the key `on` as True."""
    return yaml.safe_load((ROOT / ".github" / name).read_text())


def step(steps, step_id):
    (found,) = (each for each in steps if each.get("id") == step_id)
    return found


class Runner:
    """One job's machine, with the controller installed where the install step would put it."""

    def __init__(self, temp, workspace, **variables):
        temp.mkdir(parents=True)
        (temp / "skill-replay").symlink_to(sys.prefix)
        self.temp, self.workspace, self.summary = temp, workspace, temp / "summary.md"
        self.variables = {
            "PATH": os.environ["PATH"],
            "RUNNER_TEMP": str(temp),
            "GITHUB_WORKSPACE": str(workspace),
            "GITHUB_REPOSITORY": "octo/evidence",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_RUN_ID": "42",
            "GITHUB_OUTPUT": str(temp / "outputs"),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            **variables,
        }

    def run(self, step, expressions=None, wrapper=()):
        """`expressions` gives the value of each `${{ … }}` in the step's `env`. Sets `.outputs` on the result."""
        env = {
            name: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: expressions[found[1]], str(value))
            for name, value in step.get("env", {}).items()
        }
        script, outputs = self.temp / "step.sh", self.temp / "outputs"
        script.write_text(step["run"])
        outputs.write_text("")
        command = [*wrapper, "bash", "--noprofile", "--norc", "-eo", "pipefail", script]
        result = subprocess.run(
            command, env=self.variables | env, cwd=self.workspace, capture_output=True, text=True, timeout=200
        )
        result.outputs = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        return result
