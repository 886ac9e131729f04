"""Whether our verdicts are those of evalplus 0.3.1, on `base` and on `plus`.

The programs are two files of samples or, without them, the references and seeded mutants of them. Lists every
difference, and fails if one is not among those that docs/tasks.md explains.

PYTHONPATH=tests python tests/benchmarks/evalplus_agreement.py HARNESS_PYTHON PROBLEMS [--samples OLD NEW]
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support import evalplus, humaneval
from support.runs import read_lines


def mutants(problems, count):
    draw, lines = random.Random(0), []
    for problem, reference in zip(problems, evalplus.references(problems), strict=True):
        every = [each.removeprefix("    pass") for each in humaneval.mutants(problem)]
        chosen = draw.sample(every, min(len(every), count))
        lines += [reference | {"solution": reference["solution"] + each} for each in chosen]
    return lines


def explanation(program, ours):
    if program["task_id"] == "HumanEval/32" and not ours:
        return "evalplus 0.3.1 fails every answer to this problem"
    return None


def main():
    parser = evalplus.parser(__doc__)
    parser.add_argument("--samples", nargs=2)
    parser.add_argument("--mutants", type=int, default=2, help="the most for each problem")
    parser.add_argument("--without", nargs="*", default=[], metavar="TASK_ID")
    options = parser.parse_args()
    problems = [each for each in read_lines(options.problems) if each["task_id"] not in options.without]
    made = evalplus.references(problems), mutants(problems, options.mutants)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report, programs = evalplus.prepare(
            folder, options, *map(read_lines, options.samples or ()) if options.samples else made
        )
        humaneval.timed(*report)
        results = zip(
            programs,
            evalplus.our_failures(folder),
            evalplus.run_harness(folder, options, programs)[1],
            strict=True,
        )
    tally, unexplained = Counter(), 0
    for program, ours, theirs in results:
        tally[program["arm"], "programs"] += 1
        tally[program["arm"], "pass base"] += "base" not in ours
        tally[program["arm"], "pass both"] += not ours
        if differing := [check for check, status in theirs.items() if (status == "pass") == (check in ours)]:
            why = explanation(program, ours.get(differing[-1]))
            print(f"{program['task_id']}, {program['arm']}: ours {ours or 'passed'}, theirs {theirs}")
            print(f"  {why}" if why else program["solution"][-1500:])
            unexplained += not why
    print(*(f"{arm}: {count} {what}" for (arm, what), count in sorted(tally.items())), sep="\n")
    return bool(unexplained)


if __name__ == "__main__":
    sys.exit(main())
