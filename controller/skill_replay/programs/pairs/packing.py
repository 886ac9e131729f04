"""Turns two sample files into a retained run: ordinary bundles, and a manifest that pins them."""

import filecmp
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import whole_folder
from skill_replay.core.text import counted
from skill_replay.programs import bundle as bundles
from skill_replay.programs import packing
from skill_replay.programs.bundle import Bundle, Provenance
from skill_replay.programs.grading.catalogue import Catalogue
from skill_replay.programs.grading.task import Task
from skill_replay.programs.pairs import manifest
from skill_replay.programs.pairs.manifest import Pair, Sample
from skill_replay.programs.pairs.samples import Reader, Spooled
from skill_replay.results.comparison import ARMS, Arm

_ATTRIBUTES = (
    b"# These files are pinned by their digests, so git must never convert their line ends.\n*.json -text\n"
)

_RESHAPED: dict[manifest.Reshaped, str] = {
    "body": "taken as a function's body, after the prompt",
    "program": "taken as a whole program",
    "fenced": "taken from a fenced reply",
}

_Arms = dict[Arm, dict[str, list[Spooled]]]  # By arm, then by task.


@dataclass(frozen=True)
class Packed:
    sha256: str
    pairs: list[Pair]

    def describe(self) -> list[str]:
        tasks = {arm: {pair.task_id for pair in self.pairs if arm in pair.samples} for arm in ARMS}
        every_task = set.union(*tasks.values())
        lines = [f"Packed {counted(len(self.pairs), 'bundle')} for {counted(len(every_task), 'task')}."]
        for arm in ARMS:
            samples = [pair.samples[arm] for pair in self.pairs if arm in pair.samples]
            reasons = Counter(sample.refused for sample in samples)
            forms = Counter(sample.reshaped for sample in samples)
            notes = [f"The {arm} has {counted(reasons.total(), 'sample')}"]
            notes += [f"{forms[form]:,} {what}" for form, what in _RESHAPED.items() if forms[form]]
            notes += [
                f"{count:,} {why.replace('_', ' ')}, counted as failing"
                for why, count in reasons.items()
                if why
            ]
            if lacking := every_task - tasks[arm]:
                notes.append(f"it lacks {counted(len(lacking), 'task')}, which will be uncompared")
            lines.append("; ".join(notes) + ".")
        return lines


def pack(
    files: tuple[Path, Path],
    run: Path,
    catalogue: Catalogue,
    inputs: Path | None,
    protocol: Path | None,
    *,
    verbatim: bool = False,
) -> Packed:
    """Writes nothing unless both files are sound."""
    taken = ReplayError(
        "output_exists", f"{run} already holds a run, and evidence is never overwritten. Choose a new folder."
    )
    if (run / manifest.FILE).exists() or (run / "report.json").exists():
        raise taken
    digests = packing.file_digest(inputs, "--inputs"), packing.file_digest(protocol, "--protocol")
    # In a folder that exists, the manifest is moved into place last, since its name sorts last.
    with whole_folder(run) as draft, tempfile.TemporaryFile(dir=draft) as spool:
        reader = Reader(catalogue, spool, verbatim=verbatim)
        arms = {arm: reader.read(file) for arm, file in zip(ARMS, files, strict=True)}
        tasks = [reader.tasks[name] for name in sorted(reader.tasks, key=_natural)]
        _require_sound(tasks, arms)
        labels = [Provenance(t.entry.name, t.request_sha256, t.entry.grader_sha256, *digests) for t in tasks]
        packed = _write(draft, labels, _bundles(reader, labels, arms))
        if not (run / ".gitattributes").exists():
            (draft / ".gitattributes").write_bytes(_ATTRIBUTES)
        if (run / manifest.BUNDLES).exists():  # A pack may have been killed just before its last step.
            if filecmp.cmpfiles(run, draft, [pair.file for pair in packed.pairs], shallow=False)[1:] != (
                [],
                [],
            ):
                raise taken
            shutil.rmtree(draft / manifest.BUNDLES)
    return packed


def _natural(name: str) -> tuple[list[str], str]:
    """Sorts `task-2` before `task-10`."""
    return [part.zfill(128) if part.isdigit() else part for part in re.split("([0-9]+)", name)], name


def _require_sound(tasks: list[Task], arms: _Arms) -> None:
    first_with: dict[str, str] = {}
    for entry in (task.entry for task in tasks):
        if not packing.TASK_ID.fullmatch(entry.name):
            message = (
                f"Rename the task {entry.name}: a run needs 1 to 128 ASCII letters, digits, `_`, `.` or `-`."
            )
            raise ReplayError("invalid_task_id", message)
        if (other := first_with.setdefault(entry.grader_sha256, entry.name)) != entry.name:
            message = f"{other} and {entry.name} have the same grader, so they are one task. Use one name."
            raise ReplayError("invalid_task", message)
    if (
        sum(max(len(arm.get(task.entry.name, ())) for arm in arms.values()) for task in tasks)
        > manifest.MAX_PAIRS
    ):
        raise ReplayError("too_large", f"A run may hold {manifest.MAX_PAIRS:,} pairs. Split it by task.")


def _bundles(
    reader: Reader, labels: list[Provenance], arms: _Arms
) -> Iterator[tuple[Bundle, dict[Arm, Sample]]]:
    """Pairs each task's samples in their order."""
    for label in labels:
        of_task = {arm: by_task.get(label.task_id, []) for arm, by_task in arms.items()}
        for place in range(max(map(len, of_task.values()))):
            present = {arm: spooled[place] for arm, spooled in of_task.items() if place < len(spooled)}
            sources = [reader.source(spooled) for spooled in present.values()]
            # A sample with no partner fills both arms, so that a replay of its bundle shows no change.
            yield Bundle(label, sources[0], sources[-1]), {arm: each.sample for arm, each in present.items()}


def _write(draft: Path, labels: list[Provenance], made: Iterator[tuple[Bundle, dict[Arm, Sample]]]) -> Packed:
    (draft / manifest.BUNDLES).mkdir()
    pairs = []
    for number, (bundle, samples) in enumerate(made, 1):
        data = bundles.dump(bundle)
        pairs.append(Pair(number, bundle.provenance.task_id, sha256(data), samples))
        (draft / pairs[-1].file).write_bytes(data)
    data = manifest.dump({label.task_id: label.grader_sha256 for label in labels}, pairs)
    if len(data) > manifest.MAX_BYTES:
        message = (
            f"The manifest would exceed its limit of {manifest.MAX_BYTES:,} bytes. Split the run by task."
        )
        raise ReplayError("too_large", message)
    (draft / manifest.FILE).write_bytes(data)
    return Packed(sha256(data), pairs)
