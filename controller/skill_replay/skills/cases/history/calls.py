"""What a recorded call did to files, across the names that agents give their own tools."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

_SHELLS = {"bash", "shell", "shell_command", "exec_command", "execute_bash", "run_command", "terminal"}
_EDITORS = {"str_replace_editor", "str_replace_based_edit_tool"}
_ENDINGS = {"finish", "submit", "attempt_completion", "final_answer"}
_OTHERS = """
    read read_file write write_file edit edit_file multiedit apply_patch list_files list_dir ls glob grep
    open create insert goto scroll_up scroll_down find_file search_dir search_file execute_ipython_cell
    web_fetch webfetch think task_tracker update_plan todowrite skill
"""
_OWN = _SHELLS | _EDITORS | _ENDINGS | set(_OTHERS.split())

_PRINTS_FILE = re.compile(
    r"""(?:cat|(sed -n ['"]?1,\d+p['"]?|head(?: -n)? -?\d+)) +('[^']+'|"[^"$]+"|[^\s;&|<>$*-][^\s;&|<>$*]*)"""
)
_NUMBERED = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update) File: (.+)", re.MULTILINE)
_ADDED_FILE = re.compile(r"^\*\*\* Add File: (.+)\n((?:\+.*\n)*)", re.MULTILINE)


@dataclass(frozen=True)
class Read:
    path: str
    text: str
    whole: bool


@dataclass
class Call:
    """A recorded call. Its last three fields are filled in when its result arrives."""

    tool: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    own: bool = False
    result: str | None = None
    failed: bool = False
    file_before: str | None = None

    @property
    def third_party(self) -> bool:
        return not self.own and self.tool.lower() not in _OWN

    @property
    def ends_run(self) -> bool:
        return self.tool in _ENDINGS

    @property
    def command(self) -> str | None:
        if self.tool.lower() not in _SHELLS:
            return None
        match self.arguments.get("command") or self.arguments.get("cmd"):
            case str(command) | [_, "-c" | "-lc", str(command)]:
                return command
            case list(words):
                return shlex.join(map(str, words))
        return None

    @property
    def path(self) -> str:
        return "" if self.third_party else self.text("file_path", "path") or ""

    def text(self, *names: str) -> str | None:
        """The first of these arguments that is text."""
        return next((value for name in names if isinstance(value := self.arguments.get(name), str)), None)

    def read(self) -> Read | None:
        """The file whose content the call shows."""
        if self.failed:
            return None
        if self.path and self.file_before is not None:
            return Read(self.path, self.file_before, whole=True)
        if self.result is None:
            return None
        if printed := _PRINTS_FILE.fullmatch((self.command or "").strip()):
            limit = int(re.findall(r"\d+", printed[1])[-1][:9]) if printed[1] else None
            whole = (limit is None or self.result.count("\n") < limit) and " truncated…" not in self.result
            return Read(printed[2].strip("'\""), self.result, whole)
        viewed = self.tool in _EDITORS and self.arguments.get("command") == "view"
        if self.path and (viewed or self.tool.lower() in ("read", "read_file")):
            text = (
                self.result.partition("\n")[2] if self.result.startswith("Here's the result") else self.result
            )
            text = text.partition("\n<system-reminder>")[0]
            whole = not {"offset", "limit", "view_range"}.intersection(self.arguments)
            return Read(self.path, _NUMBERED.sub("", text) if self.tool != "read_file" else text, whole)
        return None

    def written(self) -> dict[str, str]:
        """The files that the call wrote whole."""
        if self.tool == "apply_patch":
            added = _ADDED_FILE.findall(self.text("input", "patch") or "")
            return {path: re.sub(r"(?m)^\+", "", lines) for path, lines in added}
        content = self.text("content", "file_text")
        return {self.path: content} if self.path and content is not None else {}

    def changed_paths(self) -> list[str]:
        if self.tool == "apply_patch":
            return _PATCHED_FILE.findall(self.text("input", "patch") or "")
        changes = {"content", "file_text", "new_string", "new_str", "edits"}.intersection(self.arguments)
        return [self.path] if self.path and changes else []

    def edited(self, text: str) -> str | None:
        """`text` after the call's replacement, if it is one."""
        old, new = self.text("old_string", "old_str"), self.text("new_string", "new_str")
        if not old or new is None:
            return None
        count = text.count(old) if self.arguments.get("replace_all") else 1
        # A replacement that would swell a file a thousandfold is not worth holding.
        return text.replace(old, new, count) if count * len(new) <= 1_000_000 else None
