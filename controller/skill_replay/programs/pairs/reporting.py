"""The three ways to run `report`: all of a run, one shard of it, or a merge of its shards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skill_replay import output
from skill_replay.core.errors import ReplayError
from skill_replay.core.failures import as_failure
from skill_replay.core.text import counted
from skill_replay.evidence import ingress, runner
from skill_replay.guidance.pairs_markdown import report_markdown
from skill_replay.programs.pairs import journal as journals
from skill_replay.programs.pairs import report, retained, shards
from skill_replay.programs.pairs.journal import Journal, StaleJournalError
from skill_replay.programs.pairs.regrade import Effort, Record, regrade
from skill_replay.programs.pairs.report import Report
from skill_replay.programs.pairs.retained import Place, Run
from skill_replay.programs.pairs.shards import Shard
from skill_replay.replay.run import Trust


@dataclass(frozen=True)
class Done:
    text: str
    delivered: bool
    earlier: Path | None  # Where the results that these replace were moved to.


def regenerate(
    place: Place, trust: Trust, effort: Effort, ks: Sequence[int] = (), journal: Journal | None = None
) -> Report:
    """This is the one place where a failure of the whole run becomes INCONCLUSIVE."""
    origin: Record = {}
    try:
        with retained.opened(place) as run:
            origin = _origin(place, run)
            findings = regrade(run, run.manifest.pairs, trust, effort, journal)
        return report.delivered(origin, run.manifest, findings, ks)
    except StaleJournalError:
        raise  # A slip in the command, which is no reason to replace a report.
    except Exception as error:
        return report.undelivered(origin, as_failure(error))


def whole(
    place: Place, folder: Path, trust: Trust, effort: Effort, ks: Sequence[int], *, resume: bool
) -> Done:
    _require_run(place)
    with journals.opened(folder / "journal.jsonl", resume=resume) as journal:
        return _written(regenerate(place, trust, effort, ks, journal), folder)


def one_shard(
    place: Place, folder: Path, trust: Trust, effort: Effort, shard: Shard, *, resume: bool
) -> Done:
    with (
        retained.opened(place) as run,
        journals.opened(folder / f"{shard.name}.journal.jsonl", resume=resume) as journal,
    ):
        pairs = shard.share(run.manifest)
        findings = regrade(run, pairs, trust, effort, journal)
        earlier = output.write({f"{shard.name}.json": shards.dump(shard, run.manifest, findings)}, folder)
    gaps = [(pair, o["gap"]) for pair, o in zip(pairs, findings.outcomes, strict=True) if o["gap"]]
    lines = [
        f"Shard {shard} replayed {len(pairs) - len(gaps):,} of its {counted(len(pairs), 'bundle')}, and wrote "
        f"{shard.name}.json. Join the shards with --merge.",
        *(f"The first gap is {pair.file} ({pair.task_id}): {gap['message']}" for pair, gap in gaps[:1]),
    ]
    return Done("\n".join(lines) + "\n", not gaps, earlier)


def merged(place: Place, folder: Path, shard_folders: tuple[Path, ...], ks: Sequence[int]) -> Done:
    """Runs nothing. A refusal says nothing of the run, so it is written down only where no report is."""
    _require_run(place)
    try:
        with retained.opened(place) as run:
            origin, findings = _origin(place, run), shards.merge(run.manifest, shard_folders)
    except ReplayError as error:
        if not (folder / "report.json").exists():
            _written(report.undelivered({}, error), folder)
        raise
    return _written(report.delivered(origin, run.manifest, findings, ks), folder)


def _require_run(place: Place) -> None:
    """A mistyped folder must not be created, nor somebody else's report.json moved."""
    if place.commit is None:
        retained.require_run(place.folder)


def _origin(place: Place, run: Run) -> Record:
    if run.commit is None:
        return {}
    return {
        "repository": runner.actions_repository(place.folder),
        "evidence_commit": run.commit,
        "evidence_commit_reachable": ingress.reachable(place.folder, run.commit),
    }


def _written(document: Report, folder: Path) -> Done:
    markdown = report_markdown(document)
    return Done(markdown, document["verdict"] == "PASS", output.write_report(document, markdown, folder))
