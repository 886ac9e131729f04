"""Whether our verdicts are the human-eval harness's, on seeded mutants of the reference solutions.

Lists every sample on which they differ, and fails if there is one.

PYTHONPATH=tests python tests/benchmarks/humaneval_agreement.py HARNESS_PYTHON
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from support import humaneval
from support.runs import read_lines


def main():
    parser = humaneval.parser(__doc__)
    parser.add_argument("--mutants", type=int, default=4, help="the most for each problem")
    options = parser.parse_args()
    problems, draw = read_lines(humaneval.problem_file(options.harness)), random.Random(0)
    lines = []
    for problem in problems:
        every = list(humaneval.mutants(problem))
        chosen = draw.sample(every, min(len(every), options.mutants))
        lines += [{"task_id": problem["task_id"], "completion": completion} for completion in chosen]
    with tempfile.TemporaryDirectory() as name:
        report, both = humaneval.prepare(Path(name), problems, humaneval.references(problems, 1), lines)
        _, theirs = humaneval.run_harness(options.harness, both, workers=1)
        humaneval.timed(*report)
        pairs = json.loads(Path(name, "run/report.json").read_bytes())["pairs"]
    ours = [pair[arm] for arm in ("baseline", "candidate") for pair in pairs if pair[arm]]
    differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a["passed"] != b["passed"]]
    for sample, line in differing:
        print(f"{line['task_id']}: ours {sample['failures'] or 'passed'}, theirs {line['result']}")
        print(line["completion"])
    kinds = Counter(sample["failures"].get("tests", "passed") for sample in ours[len(problems) :])
    print(
        f"{len(problems)} references and {len(lines)} mutants {dict(kinds)}: {len(differing)} verdicts differ"
    )
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
