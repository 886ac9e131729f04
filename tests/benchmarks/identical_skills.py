"""How often the gate fails a draft that is no different from its base, and how often it catches a real loss.

    python tests/benchmarks/identical_skills.py

Each check passes by chance, independently. The scores go through the product's own comparison and gate.
"""

import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import comparisons

TRIALS = 10_000
AGENTS = [
    (1, 0.95),
    (1, 0.8),
    (1, 0.5),
    (4, 0.95),
    (4, 0.8),
    (4, 0.5),
]  # Checks in a case; the chance of each.
BROKEN = 0.05


def decisions(cases, repeats, checks, chance, trials=TRIALS, first_case=None):
    """The share of each decision. With `first_case`, that is the candidate's chance in one case."""
    draw = random.Random(0).random

    def scores(chance):
        return tuple(sum(draw() < chance for _ in range(checks)) / checks for _ in range(repeats))

    chances = [chance if first_case is None else first_case] + [chance] * (cases - 1)
    decided = Counter()
    for _ in range(trials):
        compared = [comparisons.scored(scores(chance), scores(each)) for each in chances]
        decided[comparisons.decide(comparisons.of(compared)).decision] += 1
    return {decision: decided[decision] / trials for decision in ("fail", "needs_review", "pass")}


if __name__ == "__main__":
    print("| Checks in a case | Each passes | `fail`: 5 cases | 10 cases | 10 cases, 5 repeats ", end="")
    print("| `needs_review`: 10 cases | `fail` when 1 of 10 is broken |\n" + "|---" * 7 + "|")
    for agent in AGENTS:
        ten = decisions(10, 3, *agent)
        shares = [
            decisions(5, 3, *agent)["fail"],
            ten["fail"],
            decisions(10, 5, *agent)["fail"],
            ten["needs_review"],
            decisions(10, 3, *agent, first_case=BROKEN)["fail"],
        ]
        print(f"| {agent[0]} | {agent[1]:.0%} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")
