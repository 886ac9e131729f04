"""How often identical arms are called different, and how often the interval holds a real difference.

Fails if any design's false alarms exceed 5% by more than the simulation's own error.

python tests/benchmarks/pairs_false_positives.py [TRIALS]
"""

import math
import random
import sys

from skill_replay.results.statistics import Tally, paired_rates

# Each gives one task's pass rate, from a source of randomness.
DIFFICULTIES = {
    "mixed": lambda draw: draw.betavariate(0.5, 0.5),
    "hard": lambda draw: 0.15,
}
DESIGNS = [(8, 1, 10), (8, 5, 5), (30, 1, 1), (30, 5, 5), (30, 2, 10), (164, 1, 1), (164, 5, 5)]
GAIN = 0.2  # The better candidate passes this share of what the baseline fails.


def trial(draw, difficulty, design, gain=0):
    tasks, *samples = design
    rates = [(rate := difficulty(draw), rate + gain * (1 - rate)) for _ in range(tasks)]
    return paired_rates(
        [
            tuple(
                Tally(sum(draw.random() < p for _ in range(n)), n) for p, n in zip(both, samples, strict=True)
            )
            for both in rates
        ]
    )


def main():
    trials, draw, worst = int(sys.argv[1]) if sys.argv[1:] else 2000, random.Random(0), 0
    print("tasks  samples  difficulty  false alarms  real gain: found  in the interval")
    for name, difficulty in DIFFICULTIES.items():
        truth = GAIN * (1 - sum(difficulty(draw) for _ in range(100_000)) / 100_000)
        for design in DESIGNS:
            alarms = sum(trial(draw, difficulty, design).can_tell for _ in range(trials)) / trials
            better = [trial(draw, difficulty, design, GAIN) for _ in range(trials // 4)]
            found = sum(each.can_tell for each in better) / len(better)
            held = sum(each.interval[0] <= truth <= each.interval[1] for each in better) / len(better)
            print(
                f"{design[0]:5}  {design[1]} and {design[2]:<2} {name:10} {alarms:12.1%} {found:17.0%} {held:16.1%}"
            )
            worst = max(worst, alarms)
    return worst > 0.05 + 2 * math.sqrt(0.05 * 0.95 / trials)


if __name__ == "__main__":
    sys.exit(main())
