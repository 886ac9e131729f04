"""Cases: evals.json as skill authors write it, and a digest that any checkout can recompute."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from skill_replay.core import strict_json
from skill_replay.core.digests import canonical_sha256, sha256
from skill_replay.core.files import MIB, json_bytes, read_bounded, write_atomic
from skill_replay.core.text import one_line
from skill_replay.evidence import schema
from skill_replay.skills.cases.checks import Check, Command, check_json, read_check
from skill_replay.skills.cases.inputs import Inputs, inside, invalid
from skill_replay.skills.source.documents import decode
from skill_replay.skills.tools.catalogue import Tool

DEFAULT_PATH = Path("evals/evals.json")
MAX_BYTES = 32 * MIB

_PROSE = ("expectations", "assertions", "expected_behavior")
_KEYS = {"id", "name", "prompt", "files", "expected_output", "checks", "history", *_PROSE}


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True)
class SideEffect:
    tool: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Case:
    id: str
    """Unique in its set. It is the author's text, so never a path."""
    prompt: str
    name: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The whole starting workspace, by safe relative path."""
    missing_files: tuple[str, ...] = ()
    """Inputs that the case names and the checkout lacks. With any, the case cannot be run."""
    checks: tuple[Check, ...] = ()
    expectations: tuple[str, ...] = ()
    expected_output: str = ""
    """The author's description of a good result."""

    # The rest comes from a past run.
    context: tuple[Turn, ...] = ()
    """What was said before the prompt."""
    accepted_result: str = ""
    accepted_files: Mapping[str, str] = field(default_factory=dict)
    expected_side_effects: tuple[SideEffect, ...] = ()
    tools: tuple[Tool, ...] = ()
    """Third-party tools that the run used."""
    run: str = ""
    acceptance_inferred: bool = False
    source_run: bool = False
    """The skill was written from this run, so the case is not independent evidence."""
    reason: str = ""
    """Why it was chosen."""

    @property
    def needs_judge(self) -> bool:
        prose = self.expectations or self.expected_output or self.accepted_result
        return bool(prose or self.accepted_files or self.expected_side_effects)


@dataclass(frozen=True)
class CaseSet:
    cases: tuple[Case, ...]
    warnings: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        """Binds all that is in the cases, and nothing of how or where their files were saved."""
        return canonical_sha256([_bound(case) for case in self.cases])


def _bound(case: Case) -> dict[str, Any]:
    # Empty fields are left out, so that a field added in a later release changes no existing digest.
    trusted = [_digests(check.files) if isinstance(check, Command) else {} for check in case.checks]
    return _entry(case, workspace=_digests(case.files)) | {"trusted_files": trusted}


def _digests(files: Mapping[str, bytes]) -> dict[str, str]:
    """git rewrites the line ends of text files on some systems, so those do not count."""
    return {
        path: sha256(data if (text := decode(data)) is None else text.encode())
        for path, data in files.items()
    }


def read_cases(path: Path) -> CaseSet:
    """The cases in `path`, with their input files read. Raises unless every case is sound."""
    document = strict_json.parse(read_bounded(path, MAX_BYTES, str(path)), str(path))
    if isinstance(document, list):
        if any(isinstance(entry, dict) and "should_trigger" in entry for entry in document):
            raise invalid(str(path), "it is a trigger set, which has no tasks to run. Name an evals.json.")
        document = {"evals": document}
    schema.validate(document, "evals", str(path), "invalid_cases")
    entries, inputs = document["evals"], Inputs(path)
    cases = tuple(_case(entry, number, inputs, path) for number, entry in enumerate(entries, 1))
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
    return CaseSet(cases, tuple(warnings))


def _case(entry: Mapping[str, Any], number: int, inputs: Inputs, path: Path) -> Case:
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
            read_check(check, inputs, files, f"check {index} of {where}")
            for index, check in enumerate(checks, 1)
        ),
        expectations=tuple(text for key in _PROSE for text in _prose(entry.get(key))),
        expected_output=(entry.get("expected_output") or "").strip(),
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


def _prose(written: Any) -> list[str]:
    items = [written] if isinstance(written, str) else written or ()
    texts = (item if isinstance(item, str) else _described(item) for item in items)
    return [text.strip() for text in texts if text.strip()]


def _described(item: Mapping[str, Any]) -> str:
    texts = (item.get(key) for key in ("text", "description"))
    return next(text for text in texts if isinstance(text, str) and text.strip())


def cases_document(cases: Sequence[Case], skill_name: str) -> dict[str, Any]:
    """An evals.json that holds its workspaces itself, so they must be text, as those of mined cases are."""
    entries = [_entry(case, {path: data.decode() for path, data in case.files.items()}) for case in cases]
    return {"skill_name": skill_name, "evals": entries}


def write_cases(path: Path, cases: Sequence[Case], skill_name: str) -> None:
    """Never replaces a file, which its author may have edited."""
    write_atomic(path, json_bytes(cases_document(cases, skill_name)))


def _entry(case: Case, workspace: Mapping[str, str]) -> dict[str, Any]:
    history = {
        "run": case.run,
        "reason": case.reason,
        "acceptance": "inferred" if case.acceptance_inferred else case.run and "explicit",
        "source_run": case.source_run,
        "context": [asdict(turn) for turn in case.context],
        "workspace": dict(workspace),
        "accepted_result": case.accepted_result,
        "accepted_files": dict(case.accepted_files),
        "expected_side_effects": [
            {"tool": effect.tool, "arguments": dict(effect.arguments)}
            for effect in case.expected_side_effects
        ],
        "tools": [tool.as_listed() for tool in case.tools],
    }
    return _filled(
        {
            "id": case.id,
            "name": case.name,
            "prompt": case.prompt,
            "files": list(case.missing_files),
            "expected_output": case.expected_output,
            "expectations": list(case.expectations),
            "checks": [check_json(check) for check in case.checks],
            "history": _filled(history),
        }
    )


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
