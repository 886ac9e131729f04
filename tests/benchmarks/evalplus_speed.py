"""`report` against evalplus 0.3.1, with every reference solution as a sample of both arms, on the same cores.

Both sides run each reference once more than that: we to qualify the tasks, and evalplus to get the expected
answers. Fails if the median ratio of wall times, over interleaved runs, is above 1.

PYTHONPATH=tests python tests/benchmarks/evalplus_speed.py HARNESS_PYTHON PROBLEMS
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from support import evalplus, humaneval
from support.runs import read_lines

TARGET = 1


def main():
    parser = evalplus.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    lines, ratios = evalplus.references(read_lines(options.problems)), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report, programs = evalplus.prepare(folder, options, lines, lines)
        sides = {
            "report": lambda: humaneval.timed(*report),
            "evalplus": lambda: evalplus.run_harness(folder, options, programs)[0],
        }
        for round_ in range(options.rounds):
            shutil.rmtree(folder / "evalplus", ignore_errors=True)
            seconds = {side: sides[side]() for side in sorted(sides, reverse=round_ % 2)}
            ratios.append(seconds["report"] / seconds["evalplus"])
            print(f"report {seconds['report']:.1f} s, evalplus {seconds['evalplus']:.1f} s: {ratios[-1]:.2f}")
            assert not any(evalplus.our_failures(folder))
    print(f"{len(programs):,} programs: median {statistics.median(ratios):.2f}, target {TARGET}")
    return statistics.median(ratios) > TARGET


if __name__ == "__main__":
    sys.exit(main())
