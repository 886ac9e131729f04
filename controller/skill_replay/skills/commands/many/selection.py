"""Decides which suites a change can affect, and builds both arms for each of them.

The cases are the base's, so a change cannot pass by weakening them. Only a skill whose base has none is run on its own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.results.arms import Both
from skill_replay.skills.cases.formats.places import find_suite, suite_files
from skill_replay.skills.cases.model import Case
from skill_replay.skills.commands.equipping import Suite, equip
from skill_replay.skills.commands.gather import EvalInputs, EvalRequest, gather_cases
from skill_replay.skills.diff import Preservation, Reason, Risk, WholeChange, compare
from skill_replay.skills.diff.comparison import deletion, stale_risks
from skill_replay.skills.diff.reasons import resolve_skill_paths
from skill_replay.skills.diff.suites import suite_losses
from skill_replay.skills.run.exposure import exposure, in_tree, listing
from skill_replay.skills.source.accounting import Accounts, SkillChange
from skill_replay.skills.source.bases import Bases
from skill_replay.skills.source.change import Sides
from skill_replay.skills.source.mentions import names_skill
from skill_replay.skills.source.plugins import plugin_of
from skill_replay.skills.source.sides import is_under, join
from skill_replay.skills.source.surroundings import Place

_OWN_CASES = "The base has no cases, so these are the draft's own: the change chose what it is graded by."


@dataclass(frozen=True)
class Selected:
    """A skill that the change touches or affects. It is run if it has `inputs`."""

    name: str
    """The skill's path from the folder that the user named."""
    change: SkillChange
    preserved: Preservation
    inputs: EvalInputs | None = None
    problem: ReplayError | None = None
    """Why the skill's cases could not be read."""
    on_own_cases: bool = False
    needs_meeting: frozenset[str] = field(default_factory=frozenset)
    """The changed files that an agent reaches with this skill, by their paths from the top of the tree."""

    @property
    def status(self) -> str:
        change = self.change
        if not (change.old and change.new):
            return "added" if change.new else "deleted"
        if change.path != change.base_path:
            return "renamed"
        return "changed" if change.is_changed else "affected by a change outside it"


@dataclass(frozen=True)
class Selection:
    request: EvalRequest
    sides: Sides
    accounts: Accounts
    reasons: Sequence[Reason]
    base_top: Path | None
    """The top of the base's tree on disk, or None if there is no base."""

    @cached_property
    def skills(self) -> list[Selected]:
        """The skills to run or to report. A file that several runs share need be met by only one of them."""
        found = [each for change in self.accounts.skills if (each := self._select(change))]
        found = self._without_repeats(found)
        runs = Counter(path for each in found if each.inputs for path in each.needs_meeting)
        shared = frozenset(path for path, count in runs.items() if count > 1)
        return [_leaving(each, shared) for each in found]

    def name(self, path: str) -> str:
        shown = self.sides.shown(path)
        return self.request.draft.resolve().name if shown == "." else shown

    def without_scratch(self, message: str) -> str:
        """Return the message without the path of the temporary copy, which will be gone when the message is read."""
        return message.replace(f"{self.base_top}/", "the base's ") if self.sides.revision else message

    def lost_cases(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each skill that stays and whose suite loses cases or checks, with the ids of those cases."""
        deleted = suite_losses(self.sides, self.accounts, self.reasons)
        excused = [
            each.path for each in deleted if each.preservation.risks and not each.preservation.unexplained
        ]
        for change in self.accounts.skills:
            old, new = self._suites(change)
            if not (old and change.new):
                continue
            is_excused = any(is_under(path, each) for path in excused for each in old.paths(change.base_path))
            if not is_excused and (lost := lost_case_ids(old.cases.cases, new.cases.cases if new else ())):
                yield self.name(change.path), lost

    def stale_mentions(self) -> Iterator[tuple[str, Risk]]:
        """Yield each text that still names a renamed or deleted skill with no reason given, after that skill's name."""
        top = self.sides.after.top
        for change in self.accounts.skills:
            if skill := change.new or change.old:
                folders = [top / change.path, top / change.base_path]
                reasons = resolve_skill_paths(self.reasons, skill.name, folders)
                risks = stale_risks(change.stale_mentions, reasons, skill.name)
                yield from ((self.name(change.base_path), risk) for risk in risks if not risk.explained)

    def _suites(self, change: SkillChange) -> Both[Suite | None]:
        return self._suites_by_path[change.path]

    @cached_property
    def _suites_by_path(self) -> dict[str, Both[Suite | None]]:
        top, base_top = self.sides.after.top, self.base_top
        return {
            change.path: Both(
                Suite.beside(base_top / change.base_path, base_top) if base_top and change.old else None,
                Suite.beside(top / change.path, top) if change.new else None,
            )
            for change in self.accounts.skills
        }

    @cached_property
    def _whole_change(self) -> WholeChange:
        return WholeChange(self.accounts)

    def _select(self, change: SkillChange) -> Selected | None:
        name, top = self.name(change.path), self.sides.after.top
        skill = change.new or change.old
        assert skill
        reasons = resolve_skill_paths(self.reasons, skill.name, [top / change.path, top / change.base_path])
        if not change.new:
            return Selected(name, change, deletion(skill, reasons))
        suites = self._suites(change)
        environments = {suite.cases.environment for suite in suites if suite}
        has_siblings = any(suite and suite.siblings for suite in suites)
        is_affected = change.affected_by or self._may_meet_a_neighbour(change) or len(environments) > 1
        if not (change.is_changed or is_affected or has_siblings):
            return None
        bases = (change.old,) if change.old else ()
        try:
            grading = self._grading_suite(change)
            if grading:
                return self._with_run(change, grading, reasons)
        except ReplayError as error:
            problem = ReplayError(error.code, self.without_scratch(error.message))
            return Selected(name, change, compare(bases, skill, reasons), problem=problem)
        if not change.is_changed:
            return None  # What affects it is accounted for file by file.
        preserved = compare(bases, skill, reasons, self._whole_change.neighbours_of(change))
        own = {
            in_tree(file.path, change.path) for file in exposure(bases, skill).changed_files if file.reachable
        }
        return Selected(name, change, preserved, needs_meeting=frozenset(own))

    def _may_meet_a_neighbour(self, change: SkillChange) -> bool:
        """Return whether a skill's cases may meet another changed skill of its plugin, which its text never names.

        They may if a prompt names that skill, or if they test triggering and the words that offer it have changed.
        """
        plugin, suites = plugin_of(self.sides.after, change.path), self._suites(change)
        suite = suites.baseline or suites.candidate
        if not (plugin and suite):
            return False
        tests_triggering = any(case.should_trigger is not None for case in suite.cases.cases)
        prompts = "\n".join(text for case in suite.cases.cases for text in (case.prompt, *case.replies))
        for other in self.accounts.skills:
            if other is not change and other.is_changed and plugin.has_skill_at(other.path):
                is_offered_anew = other.new and not (other.old and listing(other.old) == listing(other.new))
                names = (each.name for each in (other.old, other.new) if each)
                if (tests_triggering and is_offered_anew) or names_skill(prompts, *names):
                    return True
        return False

    def _without_repeats(self, skills: list[Selected]) -> list[Selected]:
        """Drop a run that would repeat another. An agent's program gets the whole plugin in each run."""
        kept: list[Selected] = []

        def repeats(skill: Selected, other: Selected) -> bool:
            if not (skill.inputs and other.inputs and skill.needs_meeting <= other.needs_meeting):
                return False
            plugin, cases = plugin_of(self.sides.after, skill.change.path), skill.inputs.case_set
            is_about_one_skill = any(case.should_trigger is not None for case in cases.cases)
            in_one_plugin = plugin and plugin.has_skill_at(other.change.path)
            return (
                bool(in_one_plugin)
                and not is_about_one_skill
                and cases.digest == other.inputs.case_set.digest
            )

        for skill in sorted(skills, key=lambda each: (not each.change.is_changed, -len(each.needs_meeting))):
            must_run = skill.change.is_changed or self.request.settings.agent == "builtin"
            if must_run or not any(repeats(skill, other) for other in kept):
                kept.append(skill)
        return sorted(kept, key=lambda skill: skill.change.path)

    def _grading_suite(self, change: SkillChange) -> Suite | None:
        """Read the base's suite, or else the draft's. Raise if that suite is invalid."""
        owners = [(self.base_top, change.base_path)] if self.base_top and change.old else []
        for top, path in [*owners, (self.sides.after.top, change.path)]:
            if place := find_suite(top / path):
                return Suite(gather_cases(top / path, None, None), suite_files(place), top)
        return None

    def _with_run(self, change: SkillChange, grading: Suite, reasons: Sequence[Reason]) -> Selected | None:
        sides, request = self.sides, self.request
        assert change.new
        equipped = equip(
            change.new,
            (change.old,) if change.old else (),
            Both(Place(sides.before, change.base_path), Place(sides.after, change.path)),
            grading=grading,
            suites=self._suites(change),
            ignored=request.ignored,
            private=request.private_files,
            top=sides.after.top,
        )
        changed = exposure(
            equipped.bases, equipped.draft, equipped.surroundings, request.settings.agent
        ).changed_files
        needs_meeting = frozenset(in_tree(file.path, change.path) for file in changed if file.reachable)
        is_own_change = change.path != change.base_path or any(
            not file.path.startswith("/") for file in changed
        )
        has_other_packages = any(each is not None for each in equipped.packages)
        if not (is_own_change or needs_meeting or has_other_packages or self._may_meet_a_neighbour(change)):
            return None
        on_own_cases = grading.top != self.base_top
        warnings = [
            *([_OWN_CASES] if on_own_cases else []),
            *map(self.without_scratch, grading.cases.warnings),
        ]
        inputs = EvalInputs.of(
            equipped,
            Bases(equipped.bases, sides.description if equipped.bases else "none, a new skill"),
            reasons,
            replace(grading.cases, warnings=tuple(warnings)),
        )
        return Selected(
            self.name(change.path), change, inputs.preserved, inputs, None, on_own_cases, needs_meeting
        )


def lost_case_ids(old: Sequence[Case], new: Sequence[Case]) -> list[str]:
    """List the cases that no longer have all their grading. A case is known by its prompt, or else by its id.

    Ids that come from a case's position all shift when a case is inserted, so the prompt comes first.
    """
    by_prompt = defaultdict(list)
    for case in new:
        by_prompt[case.prompt].append(case)
    old_prompts = {case.prompt for case in old}
    reworded = {case.id: [case] for case in new if case.prompt not in old_prompts}
    successors = ((case, by_prompt.get(case.prompt) or reworded.get(case.id, [])) for case in old)
    return [case.id for case, found in successors if not any(_is_kept(case, each) for each in found)]


def _is_kept(old: Case, new: Case) -> bool:
    """Return whether a case still has each check and expectation. Nothing can tell whether another is as strict."""
    return all(check in new.checks for check in old.checks) and _prose(old) <= _prose(new)


def _prose(case: Case) -> set[tuple[str, ...]]:
    """Return what a judge is to look for, without its letter case and punctuation."""
    texts = filter(None, [*case.expectations, case.expected_output])
    return {tuple(re.findall(r"\w+", text.casefold())) for text in texts}


def _leaving(skill: Selected, shared: frozenset[str]) -> Selected:
    """Leave the shared files to the summary. A skill's run always answers for the skill's own files."""
    if not skill.inputs:
        return skill
    own = {
        join(skill.change.path, path)
        for each in (skill.inputs.draft, *skill.inputs.bases.skills)
        for path in each.files
    }
    return replace(skill, inputs=replace(skill.inputs, tested_elsewhere=(shared & skill.needs_meeting) - own))
