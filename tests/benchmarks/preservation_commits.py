"""Run `diff` on merged commits of public repositories that change skills, and count the commits that it fails.

    python tests/benchmarks/preservation_commits.py 'clones/{owner}/{name}' --half held-out --risks risks.jsonl

The list of commits has the columns repository, commit, half and with_model. Clone each repository. The commits in
preservation_commits.tsv were drawn at random from the last 300 of each default branch that modify a SKILL.md. The rules
were tuned on one part. The held-out commits were drawn afresh, and nobody read them before they were measured. Once a
rule is fitted to them, move them to the tuning part and draw new ones.

--risks writes each risk for a labeller, in random order, with the text around it and without its kind or rank.
preservation_commits.md has the labeller's instructions.

--model measures `diff --model` on the small commits that are marked with_model. It leaves out the doubted risks.
"""

import argparse
import csv
import difflib
import json
import posixpath
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.skills.commands.review.reading import with_model
from skill_replay.skills.diff.survey import survey_folder
from skill_replay.skills.models.client import Model
from skill_replay.skills.source.bases import BaseChoice
from skill_replay.skills.source.documents import text_of

CONTEXT_LINES = 12


def git(clone, *arguments):
    return subprocess.run(["git", "-C", clone, *arguments], check=True, capture_output=True).stdout


def survey_commit(clone, commit, checkout):
    """Review a commit as `diff . --base-ref` does in a checkout of the whole repository."""
    if not checkout.exists():
        git(clone, "clone", "--quiet", "--shared", "--no-checkout", ".", checkout)
    git(checkout, "checkout", "--quiet", "--force", "--detach", commit)
    return survey_folder(checkout, BaseChoice(ref=f"{commit}^"), ())


def lines_of(skill, path):
    return (text_of(skill.files.get(path, b"")) or "").split("\n") if skill else []


def for_labeller(skill, risk):
    """Describe a risk by its text and by both versions of the lines around it."""
    old, new = lines_of(next(iter(skill.bases), None), risk.file), lines_of(skill.draft, risk.file)
    first, last = risk.line - CONTEXT_LINES, risk.line + risk.text.count("\n") + CONTEXT_LINES
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    kept = []
    for tag, old_start, old_end, new_start, new_end in steps:
        if tag == "equal":
            kept += [new[new_start + n - old_start] for n in range(max(first, old_start), min(last, old_end))]
        elif old_start <= last and old_end >= first:
            kept += new[new_start:new_end]
    folder, files = posixpath.dirname(risk.file), skill.draft.files if skill.draft else {}
    absent = [
        path
        for path in re.findall(r"[\w./-]+\.(?:md|py|sh|js)\b", risk.text[:4000])
        if not any(posixpath.normpath(posixpath.join(start, path)) in files for start in ("", folder))
    ]
    return {
        "skill": "." if skill.role else skill.path,
        "file": risk.file,
        "file_still_exists": bool(skill.draft and risk.file in skill.draft.files),
        "text": risk.text[:4000],
        "most_similar_new_text": risk.nearest,
        "old_passage": "\n".join(old[max(0, first) : last])[:8000],
        "new_passage": "\n".join(kept)[:12000],
        "paths_named_but_absent": absent,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clones", help="the path of a clone, with {owner} and {name} in it")
    parser.add_argument("--commits", type=Path, default=Path(__file__).with_suffix(".tsv"))
    parser.add_argument("--half", choices=["tuning", "held-out"], required=True)
    parser.add_argument("--risks", type=Path, help="write the risks to this file, one JSON object a line")
    parser.add_argument("--model", help="a model at OPENAI_BASE_URL")
    options = parser.parse_args()
    rows = csv.DictReader(options.commits.read_text().splitlines(), delimiter="\t")
    rows = [
        row
        for row in rows
        if row["half"] == options.half and (row["with_model"] == "yes" or not options.model)
    ]
    exits, risks = Counter(), []
    with tempfile.TemporaryDirectory() as checkouts:
        for row in rows:
            owner, name = row["repository"].split("/")
            clone, commit = options.clones.format(owner=owner, name=name), row["commit"]
            label = f"{row['repository']} {commit[:12]}"
            try:
                survey = survey_commit(clone, commit, Path(checkouts, owner, name))
            except ReplayError as error:
                exits[1] += 1
                print(f"{label}: {error.message}")
                continue
            if options.model:
                survey = with_model(survey, Model(options.model))
            exits[3 if survey.risks else 0] += 1
            print(f"{label}: {len(survey.risks)} risks", flush=True)
            risks += (
                {"repository": row["repository"], "commit": commit, **for_labeller(unit, risk)}
                for unit in survey.units
                for risk in unit.preservation.risks
                if options.risks and not risk.doubt
            )
    print(f"Of {exits.total()} commits, {exits[0]} exit with 0, {exits[3]} with 3 and {exits[1]} with 1.")
    if options.risks:
        random.Random(0).shuffle(risks)
        lines = (
            json.dumps({"id": number, **risk}, ensure_ascii=False) for number, risk in enumerate(risks, 1)
        )
        options.risks.write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
