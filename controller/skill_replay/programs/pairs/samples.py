"""Reads a harness's sample file into programs."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.text import one_line
from skill_replay.programs import jsonl
from skill_replay.programs.bundle import MAX_SOURCE_BYTES
from skill_replay.programs.grading.catalogue import Catalogue
from skill_replay.programs.grading.task import Task, load
from skill_replay.programs.pairs import reshaping
from skill_replay.programs.pairs.manifest import MAX_BYTES, MAX_PAIRS, Reshaped, Sample, stand_in

# Other keys are dropped: they are often prompts and raw replies, which nobody meant to publish.
VERDICT_KEYS = "passed result verdict status base_status plus_status success correct score"


@dataclass(frozen=True)
class Spooled:
    sample: Sample
    offset: int
    size: int


class Reader:
    """Keeps sources in `spool`, a temporary file, so that memory does not grow with their size."""

    def __init__(self, catalogue: Catalogue, spool: IO[bytes], *, verbatim: bool) -> None:
        self._catalogue, self._spool, self._verbatim = catalogue, spool, verbatim
        self._verdict_bytes = 0
        self.tasks: dict[str, Task] = {}

    def read(self, path: Path) -> dict[str, list[Spooled]]:
        """Each task's samples, in the file's order."""
        by_task = defaultdict(list)
        for count, line in enumerate(jsonl.read(path), 1):
            if count > MAX_PAIRS:
                raise line.error(
                    f"A file may hold {MAX_PAIRS:,} samples. Split the run by task.", "too_large"
                )
            task = self._task(line)
            source, refused, reshaped = _source(line, task, verbatim=self._verbatim)
            offset = self._spool.seek(0, os.SEEK_END)
            size = self._spool.write(stand_in(refused) if refused else source)
            sample = Sample(refused, self._verdict(line), reshaped)
            by_task[task.entry.name].append(Spooled(sample, offset, size))
        if not by_task:
            raise ReplayError("no_samples", f"{path} holds no samples.")
        return dict(by_task)

    def source(self, spooled: Spooled) -> bytes:
        self._spool.seek(spooled.offset)
        return self._spool.read(spooled.size)

    def _task(self, line: jsonl.Line) -> Task:
        task_id = line.task_id
        try:
            entry = self._catalogue.named(task_id)
        except ReplayError as error:
            reason = f"Its task is `{one_line(task_id)}`. {error.message} Add your own with --tasks DIR."
            raise line.error(reason, error.code) from None
        if entry.name not in self.tasks:
            self.tasks[entry.name] = load(entry)
        return self.tasks[entry.name]

    def _verdict(self, line: jsonl.Line) -> dict[str, object]:
        if not (verdict := {key: line.fields[key] for key in VERDICT_KEYS.split() if key in line.fields}):
            return verdict
        nested = json.dumps([[[[verdict]]]]).encode()  # As deep as it will lie in a manifest or a report.
        strict_json.parse(nested, f"the producer's verdict in {line.path}, {line.place}")
        self._verdict_bytes += len(nested)
        if self._verdict_bytes > MAX_BYTES:
            raise line.error(f"The producer's verdicts exceed a manifest's {MAX_BYTES:,} bytes.", "too_large")
        return verdict


def _source(line: jsonl.Line, task: Task, *, verbatim: bool) -> tuple[bytes, str | None, Reshaped | None]:
    """The whole program, the reason if no bundle can hold it, and how it was found."""
    if not line.fields.keys() & {"solution", "completion"}:
        raise line.error("It needs a `completion` or a `solution`.")
    key = "completion" if line.fields.get("solution") is None else "solution"
    if not isinstance(text := line.fields.get(key), str | None):
        raise line.error(f"Its `{key}` must be one string. Give each sample a line of its own.")
    if not text or text.isspace():
        return b"", "empty", None
    prompt, reshaped = task.prompt or "", None
    program = prompt + text if key == "completion" else text
    if not verbatim and task.settings.program_file.endswith(".py"):
        program, reshaped = reshaping.python_program(program, text, prompt, task.entry_point)
    elif not verbatim:
        program, reshaped = reshaping.other_program(program, text)
    try:
        source = program.encode()
    except UnicodeEncodeError:
        return b"", "not_unicode", None
    return (source, None, reshaped) if len(source) <= MAX_SOURCE_BYTES else (b"", "oversized", None)
