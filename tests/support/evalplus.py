"""What the EvalPlus benchmarks share: grading the same programs with evalplus 0.3.1 and with `report`.

evalplus runs programs with no sandbox, so give it only samples that you would run yourself.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

from support.humaneval import SKILL_REPLAY, timed
from support.runs import read_lines, write_lines

# The work of `evalplus.evaluate`, without its slow imports and the thread that delays its exit by up to 20 s.
_EVALUATE = """
import json, sys, types
from concurrent.futures import ProcessPoolExecutor
sys.modules["datasets"] = types.SimpleNamespace(load_dataset=None)
sys.modules["evalplus.codegen"] = types.SimpleNamespace(run_codegen=None)
from evalplus import evaluate as e
dataset, samples, workers, seconds = sys.argv[1:]
problems = e.get_mbpp_plus() if dataset == "mbpp" else e.get_human_eval_plus()
expected = e.get_groundtruth(problems, dataset, e.MBPP_OUTPUT_NOT_NONE_TASKS if dataset == "mbpp" else [])
def grade(line):
    name = (sample := json.loads(line))["task_id"]
    options = {"fast_check": True, "min_time_limit": int(seconds)}
    result = e.check_correctness(dataset, 0, problems[name], sample["solution"], expected[name], **options)
    return {check: result[check][0] for check in ("base", "plus")}
with ProcessPoolExecutor(int(workers)) as pool:
    print(json.dumps(list(pool.map(grade, open(samples)))))
"""


def parser(description):
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("harness", help="a Python that has evalplus 0.3.1")
    options.add_argument("problems", type=Path, help="HumanEvalPlus.jsonl.gz or MbppPlus.jsonl.gz")
    options.add_argument("--tasks", type=Path, help="a folder into which that file was imported already")
    return options


def references(problems):
    return [{"task_id": p["task_id"], "solution": p["prompt"] + p["canonical_solution"]} for p in problems]


def prepare(folder, options, baseline, candidate):
    """Imports and packs. Returns the `report` command, and the programs that were packed, in the report's order."""
    tasks, run = options.tasks or folder / "tasks", folder / "run"
    if not options.tasks:
        timed(SKILL_REPLAY, "task", "import", options.problems, "--tasks", tasks)
    files = write_lines(folder / "old.jsonl", baseline), write_lines(folder / "new.jsonl", candidate)
    timed(SKILL_REPLAY, "pack", "--samples", *files, "--tasks", tasks, "--output", run)
    programs = [
        {"task_id": pair["task_id"].replace("-", "/"), "arm": each["arm"], "solution": each["source"]}
        for pair in json.loads((run / "manifest.json").read_bytes())["pairs"]
        for each in json.loads((run / pair["bundle"]).read_bytes())["artifacts"]
        if pair[each["arm"]]
    ]
    return [SKILL_REPLAY, "report", "--tasks", tasks, "--output", run], programs


def our_failures(folder):
    pairs = json.loads((folder / "run/report.json").read_bytes())["pairs"]
    return [pair[arm]["failures"] for pair in pairs for arm in ("baseline", "candidate") if pair[arm]]


def run_harness(folder, options, programs, seconds=1):
    """Its wall time, and each program's status on `base` and `plus`. It caches the expected answers in `folder`."""
    dataset = "mbpp" if programs[0]["task_id"].startswith("Mbpp") else "humaneval"
    wanted = {program["task_id"] for program in programs}
    chosen = [problem for problem in read_lines(options.problems) if problem["task_id"] in wanted]
    problems = write_lines(folder / "problems.jsonl", chosen)
    variables = {f"{dataset.upper()}_OVERRIDE_PATH": str(problems), "XDG_CACHE_HOME": str(folder)}
    samples, workers = write_lines(folder / "all.jsonl", programs), len(os.sched_getaffinity(0))
    start = time.monotonic()
    command = [options.harness, "-c", _EVALUATE, dataset, samples, str(workers), str(seconds)]
    printed = subprocess.check_output(command, env=os.environ | variables, cwd=folder)
    return time.monotonic() - start, json.loads(printed.splitlines()[-1])
