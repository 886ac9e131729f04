"""How often the gate is wrong, and how many attempts it takes.

    python tests/benchmarks/gate_error_rates.py [TRIALS]

Each check passes by chance, independently. The product's own race asks for the attempts, and its own gate decides.
Exits 1 if a target is missed.
"""

import sys
from multiprocessing import Pool
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.comparisons import simulate

AGENTS = [
    (1, 0.95),
    (1, 0.8),
    (1, 0.5),
    (4, 0.95),
    (4, 0.8),
    (4, 0.5),
]  # Checks in a case; the chance of each.
BROKEN = 0.05


def measure(checks, chance, trials):
    usual, broken = [chance] * checks, [BROKEN] * checks
    same = [(usual, usual)]
    swapped = [([chance, BROKEN, *usual[2:]], [BROKEN, chance, *usual[2:]])]
    return {
        "identical": simulate(same * 10, trials),
        "broken": simulate([(usual, broken), *same * 9], trials),
        "swapped": simulate(swapped + same * 9, trials) if checks > 1 else None,
        "lower": simulate([(usual, [chance - 0.15] * checks)] * 10, trials // 4),
        "useless": simulate(same * 5, trials, new_skill=True),
        "mends": simulate([([0] * checks, [1] * checks)] * 3 + same * 2, trials // 4, new_skill=True),
        "fixed": simulate(same * 10, trials, repeats=3),
    }


def main(trials=2000):
    with Pool() as pool:
        found = dict(zip(AGENTS, pool.starmap(measure, [(*agent, trials) for agent in AGENTS]), strict=True))
    print(
        "| Checks, pass rate | Identical: `fail` | `needs_review` | gain | attempts | One case broken: `fail` "
        "| One check swapped: `fail` | All 15 points lower: not `pass` | Useless new skill: `pass` "
        "| Mends 3 of 5: `pass` | `--repeats 3`, identical: `fail` |\n" + "|---" * 11 + "|"
    )
    for (checks, chance), each in found.items():
        same = each["identical"]
        shares = [same["fail"], same["needs_review"], same["gain"]]
        others = [
            each["broken"]["fail"],
            each["swapped"] and each["swapped"]["fail"],
            1 - each["lower"]["pass"],
        ]
        others += [each["useless"]["pass"], each["mends"]["pass"], each["fixed"]["fail"]]
        cells = [
            *map("{:.1%}".format, shares),
            f"{same['attempts']:.0f}",
            *("" if x is None else f"{x:.1%}" for x in others),
        ]
        print(f"| {checks}, {chance:.0%} | {' | '.join(cells)} |")
    attempts = fmean(each["identical"]["attempts"] for each in found.values())
    print(f"\n{trials:,} runs for a figure. Identical skills take a mean of {attempts:.1f} attempts.")
    met = attempts <= 70 and all(
        each["identical"]["fail"] <= 0.01
        and max(each["identical"]["needs_review"], each["identical"]["gain"], each["useless"]["gain"]) <= 0.05
        and (chance < 0.8 or each["broken"]["fail"] >= 0.9)
        and (chance < 0.95 or checks == 1 or each["swapped"]["fail"] >= 0.9)
        and each["mends"]["pass"] >= 0.95
        for (checks, chance), each in found.items()
    )
    return not met


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
