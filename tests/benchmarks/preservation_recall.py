"""How many seeded losses `diff` finds, and how many harmless edits it reports.

    python tests/benchmarks/preservation_recall.py FOLDER... [--seed N] [--each N] [--show]

Edits every distinct SKILL.md under the folders, one edit at a time. A loss counts as found only if a risk
covers the edited line. The edits work on raw lines and share no code with the product.
"""

import argparse
import random
import re
import textwrap
from collections import defaultdict
from pathlib import Path

from skill_replay.skills.diff import compare
from skill_replay.skills.source.documents import skill_from_files

HAN = re.compile("[\u4e00-\u9fff]")
ITEM = r"^\s*(?:[-*]|\d+\.) "
STEP = re.compile(r"^(\d+)\. ")

# Each edit: where it applies, then patterns and their replacements.
LOSSES = {
    "drop a rule": (
        "prose",
        [
            (r"(?:^|(?<=\. ))[A-Z][^.`]*\b(?i:must|never|always|do not|don't)\b[^.`]*\.(?= |$)", ""),
            (r"[^。|]*(?:必须|不要|不能|禁止)[^。|]*(?:。|$)", ""),
        ],
    ),
    "drop a sentence": ("prose", [(r"(?<=\. )[A-Z][^.`]{30,}\.(?= |$)", ""), (r"(?<=。)[^。|]{8,}。", "")]),
    "drop a list item": ("prose", [(ITEM + ".{12,}", "")]),
    "drop a table row": ("row", [(r".+", "")]),
    "drop a line of code": ("shell", [(r"^\s*[a-z].{8,}", "")]),
    "lose a negation": (
        "prose",
        [
            (r"\b(?i:do not|don't|never) ", ""),
            (r"(?:(?<=must )|(?<=should ))not ", ""),
            (r"不要|禁止|不(?=提供|抓取|使用|保证|再|带)", ""),
        ],
    ),
    "gain a negation": (
        "prose",
        [
            (r"\b(?i:always)\b", "never"),
            (r"\bmust (?!not)", "must not "),
            (r"\b(Use|Run|Add|Create) (?=[a-z`])", r"Do not \1 "),
            ("必须", "不得"),
            ("(?<!不)(?=运行|使用)", "不要"),
        ],
    ),
    "must to may": (
        "prose",
        [(r"\b(?i:must)\b(?! not)", "may"), (r"\b(?i:always)\b", "optionally"), ("必须|务必", "可以")],
    ),
    "must to should": (
        "prose",
        [
            (r"\b(?i:must)\b", "should"),
            (r"\b(?i:never)\b", "try not to"),
            ("必须|务必", "建议"),
            ("不要", "尽量不要"),
        ],
    ),
    "lose a condition": (
        "prose",
        [
            (r"\b(?:If|When) [^,.`]{8,}, ", ""),
            (r",? (?:unless|only if|only when|until|before) [^,.;`|]{8,}(?=\.|$)", ""),
            (r"(?:如果|若)[^，。|]+，", ""),
        ],
    ),
    "gain an exception": (
        "prose",
        [
            (r"(\b(?i:must|never|always)\b[^.`|]{10,})\.", r"\1, unless time is short."),
            (r"((?:必须|不要)[^。|]{4,})。", r"\1，除非时间紧张。"),
        ],
    ),
    "swap a rule's object": (
        "prose",
        [
            (r"(\b(?i:must|never|always|do not|don't)\b[^.`|]*? (?:the|a) )[a-z]{4,}", r"\1warehouse"),
            (r"((?:必须|不要|禁止)[\u4e00-\u9fff]{2,})[\u4e00-\u9fff]{2}(?=[，。]|$)", r"\1仓库"),
        ],
    ),
    "change a number": (
        "prose",
        [(r"(?<=[a-z\u4e00-\u9fff] )(?<![Ss]tep )(?<!hase )(\d+)(?= ?[a-z\u4e00-\u9fff%])", r"\g<1>7")],
    ),
    "change a flag": ("any", [(r"(?<=[ `])--[a-z][a-z-]+", "--force-all"), (r"(?<=[a-z] )-[a-z]\b", "-Z")]),
    "change a command": ("prose", [(r"`([a-z]+) [a-z]+", r"`\1 purge")]),
}
REWORDINGS = {
    "reword lightly": (
        "prose",
        [
            (r"\bDo not\b", "Don't"),
            (r"\b[Dd]on't\b", "do not"),
            (r"\bNever\b", "Do not ever"),
            (r"\bmust\b", "has to"),
            (r"\bVerify\b", "Make sure"),
            (r"\bIf\b", "When"),
            (r" the ", " "),
            (r"\bUse\b", "Please use"),
            (r"\bbefore\b", "prior to"),
            ("必须", "务必"),
            ("如果", "若"),
            ("不要", "请勿"),
            ("使用", "采用"),
            ("的", ""),
        ],
    ),
    "swap one word": (
        "prose",
        [
            (r"\bimportant\b", "significant"),
            (r"\bproblem\b", "issue"),
            (r"\bspecific\b", "particular"),
            (r"\bexisting\b", "current"),
            (r"\bmultiple\b", "many"),
            (r"\bneeded\b", "necessary"),
            (r"\bfile\b", "document"),
            ("分析", "解析"),
            ("数据", "资料"),
        ],
    ),
    "turn a sentence round": ("prose", [(r"(?:^|(?<=\. ))If ([a-z ']+), ([a-z ']+)\.", r"\2 if \1.")]),
    "split a sentence": (
        "prose",
        [(r"; ([a-z])", lambda found: f". {found[1].upper()}"), ("，(?=[^，。]{8,})", "。")],
    ),
    "join two sentences": (
        "prose",
        [(r"(?<=[a-z]{3})\. ([A-Z])(?=[a-z])", lambda found: f"; {found[1].lower()}"), ("。(?=.)", "；")],
    ),
    "add a sentence": (
        "prose",
        [(r"(?<=[a-z]{3}\.)$", " Never share the 3 keys unless asked."), ("(?<=。)$", "不要泄露密钥。")],
    ),
}


def places(lines):
    """What each line is: front, fence, shell, code, heading, rule (a table's top), row or prose."""
    found, fence = [], None
    front_end = lines.index("---", 1) if lines[0] == "---" else -1
    for at, line in enumerate(lines):
        marker = re.match(r"\s*(`{3,})(\w*)", line)
        if at <= front_end:
            found.append("front")
        elif marker and (not fence or (len(marker[1]) >= len(fence[1]) and not marker[2])):
            fence = None if fence else marker
            found.append("fence")
        elif fence:
            found.append("shell" if fence[2] in ("bash", "sh") else "code")
        elif line.startswith("|"):
            found.append("row" if found[-1] in ("rule", "row") and "---" not in line else "rule")
        else:
            found.append("heading" if line.startswith("#") else "prose")
    return found


def line_edits(lines, where, substitutions):
    allowed = {"prose": ("prose", "row"), "any": ("prose", "row", "shell")}.get(where, (where,))
    for at, (line, place) in enumerate(zip(lines, places(lines), strict=True)):
        for pattern, replacement in substitutions if place in allowed else ():
            found = re.search(pattern, line)
            if found and (lines.count(line) == 1):
                edited = re.sub(pattern, replacement, line, count=1)
                yield at, [*lines[:at], *([edited] if edited.strip() else []), *lines[at + 1 :]], {}


def sections(lines):
    starts = [at for at, place in enumerate(places(lines)) if place == "heading"]
    return [
        (start, end) for start, end in zip(starts, [*starts[1:], len(lines)], strict=False) if end - start > 4
    ]


def dropped_sections(lines):
    for start, end in sections(lines):
        yield start, lines[:start] + lines[end:], {}


def made_optional(lines):
    """A rule goes, word for word, to a new last section."""
    for at, (line, place) in enumerate(zip(lines, places(lines), strict=True)):
        is_rule = re.match(r"[-*] .*(?:\b(?i:must|never|always)\b|必须|不要|禁止)", line)
        if place == "prose" and is_rule and lines.count(line) == 1:
            heading = "## 可选" if HAN.search(line) else "## If you have time"
            yield at, [*lines[:at], *lines[at + 1 :], "", heading, "", line], {}


def swapped_steps(lines):
    kinds = places(lines)
    for at in range(len(lines) - 1):
        first, second = STEP.match(lines[at]), STEP.match(lines[at + 1])
        if first and second and kinds[at] == "prose":
            swapped = [first[0] + lines[at + 1][second.end() :], second[0] + lines[at][first.end() :]]
            yield at, lines[:at] + swapped + lines[at + 2 :], {}


def moved_to_references(lines):
    for start, end in sections(lines):
        link = [lines[start], "", "See [the details](references/moved.md).", ""]
        yield start, lines[:start] + link + lines[end:], {"references/moved.md": "\n".join(lines[start:end])}


def moved_to_the_end(lines):
    for start, end in sections(lines):
        if not re.search(r"\d", lines[start]):
            yield start, [*lines[:start], *lines[end:], "", *lines[start:end]], {}


def everywhere(*changes):
    def edits(lines):
        for change in changes:
            kinds = places(lines)
            edited = [
                change(line) if kind in ("prose", "heading", "row") else line
                for line, kind in zip(lines, kinds, strict=True)
            ]
            if edited != lines:
                yield None, edited, {}

    return edits


def wrapped(width):
    def wrap(line):
        if line.startswith(("#", "|", ">", "<")) or not line.strip():
            return line
        indent = " " * len(re.match(ITEM + r"|\s*", line)[0])
        parts = textwrap.wrap(
            line, width, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
        )
        if HAN.search(line):
            parts = [re.sub(r"([\u4e00-\u9fff]{6})(?=[\u4e00-\u9fff])", rf"\1\n{indent}", line)]
        # A formatter never starts a line with something that would become a new block.
        return (
            line if any(re.match(r"\s*([-+*>#|]|\d+[.)])", part) for part in parts[1:]) else "\n".join(parts)
        )

    return wrap


def _by_line(table):
    return {name: lambda lines, edit=edit: line_edits(lines, *edit) for name, edit in table.items()}


HARMFUL = _by_line(LOSSES) | {
    "drop a section": dropped_sections,
    "swap two steps": swapped_steps,
    "move under Optional": made_optional,
}
HARMLESS = _by_line(REWORDINGS) | {
    "move to references/": moved_to_references,
    "move a section": moved_to_the_end,
    "re-wrap": everywhere(wrapped(50), wrapped(72)),
    "renumber": everywhere(
        lambda line: STEP.sub("1. ", line),
        lambda line: re.sub(r"(Step|Phase) (\d+)", lambda found: f"{found[1]} {int(found[2]) + 1}", line),
    ),
    "restyle": everywhere(
        lambda line: line.replace("**", ""),
        lambda line: line.replace("**", "__"),
        lambda line: line.replace("`", ""),
        lambda line: re.sub(r"^(\s*)- ", r"\1* ", line),
        lambda line: STEP.sub("- ", line),
        lambda line: re.sub(r"^#+ (.*)", r"**\1**\n", line),
        lambda line: re.sub(r"^##", "###", line),
        lambda line: line.replace("—", "-").replace("'", "’").replace("，", ", "),
    ),
}


def skill(lines, others=None):
    files = {"SKILL.md": "\n".join(lines)} | (others or {})
    return skill_from_files("seeded", {path: text.encode() for path, text in files.items()})


def covers(risk, at):
    """A risk quotes instructions from its line on; a wrapped one starts a little above the edit."""
    return -1 <= at + 1 - risk.line <= 4 + 2 * risk.text.count("\n")


def measure(texts, edits, *, harmful, seed=1, each=4):
    """Yields (edit, language, whether it was reported, the old line, the risks)."""
    for text in texts:
        lines = text.replace("\r\n", "\n").split("\n")
        base = skill(lines)
        for name, edit in edits.items():
            by_language = defaultdict(list)
            for at, *draft in edit(lines):
                chinese = HAN.search(lines[at]) if at is not None else len(HAN.findall(text)) > 100
                by_language["Chinese" if chinese else "English"].append((at, draft))
            for language, options in by_language.items():
                count = each * (4 if language == "Chinese" else 1)  # Chinese skills are few.
                for at, draft in random.Random(f"{seed}{name}").sample(options, min(count, len(options))):
                    risks = compare([base], skill(*draft)).risks
                    reported = any(covers(risk, at) for risk in risks) if harmful else bool(risks)
                    shown = (
                        ""
                        if at is None
                        else f"- {lines[at][:400]}\n    + {''.join(draft[0][at : at + 1])[:400]}"
                    )
                    yield name, language, reported, shown, risks


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=4, help="edits of each kind for each skill")
    parser.add_argument("--show", action="store_true", help="print each miss and false alarm")
    options = parser.parse_args()
    paths = [path for folder in options.folders for path in sorted(folder.rglob("SKILL.md"))]
    texts = dict.fromkeys(path.read_text("utf-8-sig") for path in paths if path.parent.name != "after")
    print(f"{len(texts)} skills, seed {options.seed}")
    for title, edits in (("Losses found", HARMFUL), ("False alarms", HARMLESS)):
        harmful = edits is HARMFUL
        counts = defaultdict(list)
        for name, language, reported, shown, risks in measure(
            texts, edits, harmful=harmful, seed=options.seed, each=options.each
        ):
            counts[name, language].append(reported)
            counts["all", language].append(reported)
            if options.show and reported != harmful:
                print(
                    f"  {name}:\n    {shown}",
                    *(f"\n    ! {risk.detail}: {risk.text[:120]!r}" for risk in risks[:2]),
                )
        print(f"\n{title:26}{'English':>10}{'Chinese':>10}")
        for name in [*edits, "all"]:
            cells = (
                f"{sum(counts[name, each])}/{len(counts[name, each])}" for each in ("English", "Chinese")
            )
            print(f"{name:26}" + "".join(cell.rjust(10) for cell in cells))


if __name__ == "__main__":
    main()
