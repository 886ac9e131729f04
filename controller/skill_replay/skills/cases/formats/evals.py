"""Reads and writes evals.json."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from skill_replay.core import strict_json
from skill_replay.core.files import MIB, json_bytes, read_bounded, write_atomic
from skill_replay.core.records import Json, typed
from skill_replay.core.text import one_line
from skill_replay.evidence import schema
from skill_replay.skills.cases.checks import Check, Command
from skill_replay.skills.cases.formats.surroundings import read_environment, read_mock, read_sibling
from skill_replay.skills.cases.inputs import Inputs, inside, invalid, relative_path, require_pattern
from skill_replay.skills.cases.model import Case, CaseSet, SideEffect, Turn, case_json
from skill_replay.skills.tools.catalogue import Tool, callable_name

DEFAULT_PATH = Path("evals/evals.json")
MAX_BYTES = 32 * MIB

_PROSE = ("expectations", "assertions", "expected_behavior")
_KEYS = {"id", "name", "prompt", "files", "expected_output", "checks", "history", *_PROSE}
_KEYS |= {"setup", "replies", "mocks", "should_trigger"}
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|bash|js|mjs|rb|pl)\b")


def read(path: Path) -> CaseSet:
    document = strict_json.parse(read_bounded(path, MAX_BYTES, str(path)), str(path))
    if isinstance(document, list):
        if any(isinstance(entry, dict) and "query" in entry for entry in document):
            raise invalid(str(path), "it is a trigger set, which has no tasks to run. Name an evals.json.")
        document = {"evals": document}
    schema.validate(document, "evals", str(path), "invalid_cases")
    entries, inputs = document["evals"], Inputs(path)
    skills = tuple(read_sibling(each, inputs.root, inputs, str(path)) for each in document.get("skills", ()))
    cases = tuple(
        replace(_case(entry, number, inputs, path), skills=skills) for number, entry in enumerate(entries, 1)
    )
    [(commonest, count)] = Counter(case.id for case in cases).most_common(1)
    if count > 1:
        raise invalid(str(path), f'{count} cases have the id "{one_line(commonest)}". Give each its own.')
    ignored = sorted({key for entry in entries for key in entry} - _KEYS)
    warnings = [f'The key "{one_line(key)}" in {path} is not known, and is ignored.' for key in ignored]
    warnings += [
        f"Case {one_line(case.id)} has no checks or expectations, so it cannot be graded."
        for case in cases
        if not (case.checks or case.needs_judge)
    ]
    warnings += [
        f'Case {one_line(case.id)} cannot be run: "{one_line(missing)}" is not in {inputs.root}.'
        for case in cases
        for missing in case.missing_files
    ]
    return CaseSet(
        cases, tuple(warnings), read_environment(document.get("environment", {}), inputs, str(path))
    )


def _case(entry: Json, number: int, inputs: Inputs, path: Path) -> Case:
    name = entry.get("name", "").strip()
    given = entry.get("id", name[:128] or number)
    case_id = given.strip() if isinstance(given, str) else str(int(given))
    where = f"case {one_line(case_id)} of {path}"
    history, checks = entry.get("history", {}), entry.get("checks") or ()
    spoken_of = "\n".join([entry["prompt"], *(check.get("path") or check.get("run", "") for check in checks)])
    listed = [inside(written, where) for written in entry.get("files") or ()]
    files = {
        inside(place, where): text.encode(errors="replace")
        for place, text in history.get("workspace", {}).items()
    } | inputs.read(list(filter(inputs.find, listed)), spoken_of, where)
    if clash := next((place for place in files if any(str(up) in files for up in Path(place).parents)), None):
        raise invalid(where, f'a folder of "{one_line(clash)}" is also a file. Rename one.')
    return Case(
        id=case_id,
        prompt=entry["prompt"],
        name=name,
        files=files,
        missing_files=tuple(written for written in listed if not inputs.find(written)),
        checks=tuple(
            _check(check, inputs, files, f"check {index} of {where}") for index, check in enumerate(checks, 1)
        ),
        expectations=tuple(text for key in _PROSE for text in _prose(entry.get(key))),
        expected_output=(entry.get("expected_output") or "").strip(),
        setup=entry.get("setup", "").replace("\r\n", "\n").strip(),
        replies=tuple(entry.get("replies", ())),
        mocks=tuple(
            read_mock(mock, f"mock {index} of {where}")
            for index, mock in enumerate(entry.get("mocks", ()), 1)
        ),
        should_trigger=entry.get("should_trigger"),
        context=tuple(Turn(turn["role"], turn["content"]) for turn in history.get("context", ())),
        accepted_result=history.get("accepted_result", ""),
        accepted_files=history.get("accepted_files", {}),
        expected_side_effects=tuple(
            SideEffect(call["tool"], call.get("arguments", {}))
            for call in history.get("expected_side_effects", ())
        ),
        tools=tuple(Tool.from_listed(tool, "history") for tool in history.get("tools", ())),
        run=history.get("run", ""),
        acceptance_inferred=history.get("acceptance") == "inferred",
        source_run=history.get("source_run", False),
        reason=history.get("reason", ""),
    )


def _check(entry: Json, inputs: Inputs, given: Mapping[str, bytes], where: str) -> Check:
    """`given` holds the case's own input files."""
    require_pattern(entry.get("pattern", ""), where)
    if "path" in entry:
        entry["path"] = inside(entry["path"], where)
    if "tool" in entry:
        entry["tool"] = callable_name(entry["tool"].strip())
    if (run := entry.get("run")) is None:
        check: Check = typed(entry, Check, where, "invalid_cases")  # type: ignore[arg-type]
        return check
    if entry.get("files") is not None:
        return Command(run, inputs.read(entry["files"], run, where))
    # With no list, the scripts that the command names are the trusted ones.
    scripts = list(filter(None, map(relative_path, _SCRIPT.findall(run))))
    beside = inputs.read(list(filter(inputs.is_beside, scripts)), run, where)
    return Command(run, {path: given[path] for path in scripts if path in given} | beside)


def _prose(written: str | list[str | Json] | None) -> list[str]:
    items = [written] if isinstance(written, str) else written or ()
    texts = (item if isinstance(item, str) else _described(item) for item in items)
    return [text.strip() for text in texts if text.strip()]


def _described(item: Json) -> str:
    texts = (item.get(key) for key in ("text", "description"))
    return next(text for text in texts if isinstance(text, str) and text.strip())


def cases_document(cases: Sequence[Case], skill_name: str) -> Json:
    """An evals.json with each workspace written into it. The files must be text, as they are from history."""
    entries = [case_json(case, {path: data.decode() for path, data in case.files.items()}) for case in cases]
    return {"skill_name": skill_name, "evals": entries}


def write_cases(path: Path, cases: Sequence[Case], skill_name: str) -> None:
    """Never replaces a file, which its author may have edited."""
    write_atomic(path, json_bytes(cases_document(cases, skill_name)))
