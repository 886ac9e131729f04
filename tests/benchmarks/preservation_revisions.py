"""How many subtle losses `diff` finds, and how many faithful rewordings it reports.

    python tests/benchmarks/preservation_revisions.py [--show]

The skills and edits in `revisions/` are model-written and model-labelled, by a model that had not seen the rules.
No rule was fitted to them. Once one is, they overstate it: write new ones.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from skill_replay.skills.diff import compare
from skill_replay.skills.source.documents import skill_from_files


def skill(text):
    return skill_from_files("revised", {"SKILL.md": text.encode()})


def main():
    counts = defaultdict(list)
    for path in sorted(Path(__file__).with_name("revisions").glob("*.json")):
        sample = json.loads(path.read_bytes())
        for edit in sample["edits"]:
            draft = sample["text"].replace(edit["old"], edit["new"])
            reported = bool(compare([skill(sample["text"])], skill(draft)).risks)
            manner = "by an addition" if edit["kind"].startswith("added") else "by an edit"
            counts[edit["label"], manner, sample["language"]].append(reported)
            if "--show" in sys.argv and reported != (edit["label"] == "loss"):
                print(f"{edit['label']}, {edit['kind']}:\n  - {edit['old']!r}\n  + {edit['new']!r}")
    for group, seen in sorted(counts.items()):
        print(f"{', '.join(group):32}{sum(seen):3} of {len(seen)} reported")


if __name__ == "__main__":
    main()
