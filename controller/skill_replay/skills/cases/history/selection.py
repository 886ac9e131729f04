"""Chooses the past runs that suit a draft. The same history always gives the same cases."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.secrets import find_secrets
from skill_replay.core.text import counted, one_line
from skill_replay.skills.cases.formats.evals import cases_document
from skill_replay.skills.cases.history import suitability
from skill_replay.skills.cases.history.evidence import as_case
from skill_replay.skills.cases.history.records import Damage, history_files
from skill_replay.skills.cases.history.runs import Run, read_runs
from skill_replay.skills.cases.history.shortlist import MAX_CASES, Shortlist
from skill_replay.skills.cases.history.themes import Terms, terms
from skill_replay.skills.cases.model import Case, CaseSet
from skill_replay.skills.source.documents import Skill

MAX_CASE_BYTES = 512 * 1024

Progress = Callable[[int, int, str], None]


@dataclass(frozen=True)
class Selection:
    case_set: CaseSet
    """Never empty. Its warnings tell of damaged lines and likely secrets; show them before any model call."""
    summary: str
    """One sentence: what was read, and what was left out and why."""


def select_cases(
    draft: Skill,
    bases: Sequence[Skill],
    history: Sequence[Path],
    source_runs: Sequence[str] = (),
    progress: Progress = lambda done, total, note: None,
) -> Selection:
    """`source_runs` are ids of runs or of whole sessions. Raises `no_cases` where no run suits."""
    files, sources, damage = history_files(history), frozenset(source_runs), Damage()
    # Source runs show a new skill's theme, so they are found before any other run is weighed.
    themes = _source_tasks(_runs(files, Damage(), progress), sources) if sources and not bases else []
    tally = _Tally(suitability.scale(draft, bases, themes), sources)
    for run in _runs(files, damage, progress):
        tally.weigh(run)
    if unknown := sorted(sources - tally.found_sources):
        raise ReplayError(
            "unknown_run",
            f'The history has no run "{one_line(unknown[0])}". Give a session\'s id, or SESSION:N for its '
            "Nth request.",
        )
    cases = tally.shortlist.best(spread=len(bases) == 1)
    summary, warnings = tally.summary(len(files), len(cases)), damage.warnings()
    if not cases:
        words = ["No run suits this draft.", summary, *warnings, _cure(tally.total, bases)]
        raise ReplayError("no_cases", " ".join(words))
    return Selection(CaseSet(cases, (*warnings, *_secrets(cases))), summary)


class _Tally:
    """Puts each run on the shortlist, or counts why not."""

    def __init__(self, scale: suitability.Scale, sources: frozenset[str]) -> None:
        self._scale = scale
        self._sources = sources
        self._left_out: Counter[str] = Counter()
        self.shortlist = Shortlist()
        self.found_sources: set[str] = set()
        self.total = 0

    def weigh(self, run: Run) -> None:
        self.total += 1
        named = self._sources & {run.id, run.session}
        self.found_sources |= named
        fit = self._scale(run, bool(named))
        if isinstance(fit, str):
            self._left_out[fit] += 1
        elif self.shortlist.admits(rank := (*fit.rank, run.time, self.total)):
            how = (
                f"Acceptance is inferred: {run.inferred_from}."
                if run.inferred_from
                else "Recorded as accepted."
            )
            note = " A source run: not independent evidence." if named else ""
            case = as_case(run, f"{fit.reason} {how}{note}", source_run=bool(named))
            if _can_be_stored(case):
                self.shortlist.add(rank, case)
            else:
                self._left_out["too large"] += 1

    def summary(self, files: int, chosen: int) -> str:
        others = self.total - self._left_out.total() - chosen
        counts = [*sorted(self._left_out.items()), (f"repeated or past the limit of {MAX_CASES}", others)]
        reasons = ", ".join(f"{count:,} {why}" for why, count in counts if count)
        read = f"Read {counted(self.total, 'run')} in {counted(files, 'file')}"
        return f"{read}; left out {reasons}." if reasons else f"{read}."


def _source_tasks(runs: Iterator[Run], sources: frozenset[str]) -> list[tuple[str, Terms]]:
    named = (run for run in runs if run.accepted and sources & {run.id, run.session})
    return [(run.id, terms(run.task)) for run in islice(named, MAX_CASES)]


def _can_be_stored(case: Case) -> bool:
    """Whether an evals.json that holds it could be read again. This also bounds the shortlist's memory."""
    try:
        data = json.dumps(cases_document([case], ""), ensure_ascii=False).encode(errors="replace")
        return len(data) <= MAX_CASE_BYTES and bool(strict_json.parse(data, "the case"))
    except (ReplayError, RecursionError):
        return False


def _runs(files: Sequence[Path], damage: Damage, progress: Progress) -> Iterator[Run]:
    for done, path in enumerate(files):
        progress(done, len(files), "")
        yield from read_runs(path, damage)


def _cure(total: int, bases: Sequence[Skill]) -> str:
    if total == 0:
        return (
            "Give session files of Claude Code or Codex, ATIF, chat logs or skill-history-v1. The output of "
            "`--output-format stream-json` and `codex exec --json` lacks the request."
        )
    if not bases:
        return "Name the runs that the skill came from with --source-run, or say more in its description."
    if len(bases) == 1:
        return "Give a history in which the base was used, or name the version that was with --base-ref."
    return "Give a history in which the old skills were used together."


def _secrets(cases: Sequence[Case]) -> Iterator[str]:
    for case, entry in zip(cases, cases_document(cases, "")["evals"], strict=True):
        if found := find_secrets(entry):
            more = f"; and {len(found) - 5:,} more" if len(found) > 5 else ""
            yield f"Case {case.id} may hold a secret: {'; '.join(map(str, found[:5]))}{more}."
