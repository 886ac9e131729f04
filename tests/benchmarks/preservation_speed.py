"""How the time of a comparison grows on hostile text. Fails if four times the text costs over six times.

python tests/benchmarks/preservation_speed.py [CHARACTERS]
"""

import random
import sys
import time

from skill_replay.skills.diff import compare
from skill_replay.skills.source.documents import skill_from_files

WORDS = ["".join(random.Random(seed).choices("bcdfghklmnpr", k=5)) for seed in range(60)]
# Each makes one piece of a text in which everything resembles everything else.
SHAPES = {
    "alike rules": lambda draw: f"Never {' '.join(draw.choices(WORDS, k=8))}. ",
    "negations": lambda draw: f"not {draw.choice(WORDS)}, ",
    "Chinese negations": lambda draw: "不" + chr(0x4E00 + draw.randrange(100)),
    "code spans": lambda draw: f"`{draw.choice(WORDS)}{draw.randrange(99)}` ",
    "backticks": lambda draw: draw.choice(["` ", "``a"]),
    "headings": lambda draw: f"# {' '.join(draw.choices(WORDS, k=9))}\n",
    "lazy quotes": lambda draw: f"> # {draw.choice(WORDS) * 6}\n{draw.choice(WORDS) * 8}\n",
}


def seconds(shape, characters):
    skills = []
    for seed in (1, 2):
        draw, text = random.Random(seed), ""
        while len(text) < characters:
            text += shape(draw)
        skills.append(skill_from_files("hostile", {"SKILL.md": b"Read a.md.", "a.md": text.encode()}))
    start = time.process_time()
    compare(skills[:1], skills[1])
    return time.process_time() - start


def main():
    characters = int(sys.argv[1]) if sys.argv[1:] else 200_000
    worst = 0
    for name, shape in SHAPES.items():
        small, large = seconds(shape, characters // 4), seconds(shape, characters)
        worst = max(worst, large / small)
        print(f"{name:20}{small:6.1f} s{large:6.1f} s  x{large / small:.1f}", flush=True)
    return worst > 6


if __name__ == "__main__":
    sys.exit(main())
