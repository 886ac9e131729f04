"""How well a run suits a new skill, a revision or a merge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from skill_replay.skills.cases.history.activation import edits_skill, plain_name, version_used
from skill_replay.skills.cases.history.runs import Run
from skill_replay.skills.cases.history.themes import Terms, likeness, terms
from skill_replay.skills.source.documents import Skill

MIN_LIKENESS = 0.15


@dataclass(frozen=True)
class Fit:
    rank: tuple[float, ...]
    """Higher is better. Of two equal ones, the more recent run wins."""
    reason: str


Scale = Callable[[Run, bool], Fit | str]
"""Takes a run and whether it is a source run. Text says why the run is left out."""


def scale(draft: Skill, bases: Sequence[Skill], source_tasks: Sequence[tuple[str, Terms]]) -> Scale:
    names = {plain_name(skill.name) for skill in (draft, *bases)}
    by_candidate = _by_candidate(draft, bases, source_tasks)

    def weigh(run: Run, is_source: bool) -> Fit | str:
        if not run.accepted:
            return "not accepted"
        if run.too_large:
            return "too large"
        if not is_source and edits_skill(run.calls, names):
            return "that edited the skill"
        return by_candidate(run, is_source)

    return weigh


def _by_candidate(draft: Skill, bases: Sequence[Skill], source_tasks: Sequence[tuple[str, Terms]]) -> Scale:
    if len(bases) == 1:
        return partial(_revision, bases[0])
    if bases:
        return partial(_merge, bases)
    theme = terms(f"{draft.name} {draft.front_matter.get('description') or draft.body}")
    themes = [
        ("the draft's name and description", theme),
        *((f"source run {id}", task) for id, task in source_tasks),
    ]
    return partial(_new, terms(draft.name), themes)


def _new(name: Terms, themes: Sequence[tuple[str, Terms]], run: Run, is_source: bool) -> Fit | str:
    if is_source:
        return Fit((0,), "The draft was written from it.")
    task = terms(run.task)
    # One shared word is chance, unless it is the skill's whole name.
    matches = [
        (likeness(task, theme), len(task & theme), what)
        for what, theme in themes
        if len(task & theme) >= 2 or (name and name <= task & theme)
    ]
    score, shared, what = max(matches, default=(0.0, 0, ""))
    if score < MIN_LIKENESS and not (matches and name and name <= task):
        return "on another theme"
    return Fit((score,), f"Similar theme: it shares {shared} of its {len(task)} terms with {what}.")


def _revision(base: Skill, run: Run, is_source: bool) -> Fit | str:
    version = version_used(base, run.skills.values())
    if version is None:
        return "without the skill"
    if version == "other":
        return "with another version"
    which = "in the base's version" if version == "same" else "in a version that was not recorded"
    return Fit((version == "same",), f"{base.name} was active{_when(run)}, {which}.")


def _merge(bases: Sequence[Skill], run: Run, is_source: bool) -> Fit | str:
    versions = [version_used(base, run.skills.values()) for base in bases]
    now = [base.name for base, version in zip(bases, versions, strict=True) if version]
    earlier = [base.name for base in bases if base.name not in now and version_used(base, run.earlier_skills)]
    if not now or len(now) + len(earlier) < 2:
        return "without joint use"
    reason = f"Joint use{_when(run)}: {' and '.join(now)} in this run"
    reason += f", after {' and '.join(earlier)} in the same session." if earlier else "."
    return Fit((len(now), len(earlier), versions.count("same")), reason)


def _when(run: Run) -> str:
    if not 0 < run.time < 2**37:
        return ""
    return f" on {datetime.fromtimestamp(run.time, UTC):%Y-%m-%d}"
