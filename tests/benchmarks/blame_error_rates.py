"""How often `blame` names the right edits among 32, and how many attempts it takes.

    python tests/benchmarks/blame_error_rates.py [TRIALS]

The case passes 90% of the time without the cause, and 5% with it. Exits 1 if a target is missed.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.blaming import simulate

CAUSES = {"One edit": {}, "Two that only fail together": {"together": 2}, "Two that each fail": {"apart": 2}}


def main(trials=2000):
    found = {name: simulate(trials, **cause) for name, cause in CAUSES.items()}
    print(
        "| Cause | Right, and confirmed | Wrong, and confirmed | Unsure | Mean attempts |\n"
        + "|---" * 5
        + "|"
    )
    for name, each in found.items():
        print(
            f"| {name} | {each['right']:.1%} | {each['wrong']:.1%} | {each['unsure']:.1%} | {each['attempts']:.0f} |"
        )
    one = found["One edit"]
    return not (one["right"] >= 0.95 and one["wrong"] <= 0.01 and one["attempts"] <= 40)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
