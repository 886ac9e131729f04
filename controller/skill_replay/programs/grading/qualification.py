"""Proves, on this host, that the sandbox isolates and that a grader tells good from bad."""

from contextlib import closing
from dataclasses import dataclass

from skill_replay.core.errors import ReplayError
from skill_replay.evidence.receipt import Result
from skill_replay.programs.grading.checks import Outcome
from skill_replay.programs.grading.grade import STARVED, raise_if_grader_choked, result, run_control
from skill_replay.programs.grading.task import Control, Task
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.outcomes import Kind
from skill_replay_sandbox.program import Lane


@dataclass(frozen=True)
class Qualification:
    task: Task
    outcomes: dict[str, dict[str, Outcome]]  # By control, then by check.

    @property
    def problems(self) -> list[str]:
        controls = (self.task.good, *self.task.bad)
        return [problem for control in controls for problem in self._problems(control)]

    @property
    def unchallenged(self) -> list[str]:
        """Checks that no bad control names, so nothing shows that they can fail."""
        named = {name for control in self.task.bad for name in control.must_fail}
        return [name for name in self.task.checks if name not in named]

    @property
    def swayable(self) -> list[str]:
        """Checks whose tests run beside the program. The good control shows which, so no arm has a say."""
        return [name for name, outcome in self.outcomes[self.task.good.name].items() if outcome.swayable]

    def require(self) -> None:
        if problems := self.problems:
            raise ReplayError(
                "qualification_failed",
                f"The task {self.task.entry.name} did not qualify, so no arm was run: {'; '.join(problems[:5])}. "
                "Mend the grader or its controls; `skill-replay task qualify` shows the details.",
            )

    @property
    def results(self) -> dict[str, Result]:
        return {
            control: result({name: o.kind for name, o in each.items()})
            for control, each in self.outcomes.items()
        }

    def _problems(self, control: Control) -> list[str]:
        problems = []
        for name, outcome in self.outcomes[control.name].items():
            kind = outcome.kind
            where = f"{self.task.entry.file}, line {outcome.line or self.task.checks[name].line}"
            if control is self.task.good and kind:
                problems.append(f"the good control fails {name} ({kind}) at {where}")
            elif control is not self.task.good and kind is not Kind.WRONG_ANSWER:
                how = f"fails {name} by {kind}, not by a wrong answer" if kind else f"passes {name}"
                problems.append(f"the bad control {control.name} {how}")
        return problems


def qualify(host: Host, task: Task, lane: Lane | None = None) -> Qualification:
    """The good control faces every check, and each bad one the checks that it names.

    The controls share a sandbox: their own, or that of `lane`, which must serve controls alone.
    """
    if not lane:
        with closing(Lane()) as own:
            return qualify(host, task, own)
    good = run_control(host, task, task.good.source, task.checks.values(), lane=lane)
    for name, outcome in good.items():
        raise_if_grader_choked(task, task.checks[name], outcome)
    if any(outcome.failure and outcome.failure.stalled for outcome in good.values()):
        raise STARVED
    bad = {
        control.name: run_control(
            host, task, control.source, (task.checks[n] for n in control.must_fail), lane=lane
        )
        for control in task.bad
    }
    return Qualification(task, {task.good.name: good, **bad})


def require_isolation(guards: dict[str, bool]) -> None:
    """Raises unless every guard held. `guards` comes from the probe of a program's sandbox or a workspace."""
    if broken := [name for name, held in guards.items() if not held]:
        cure = "Check that the bwrap on PATH is the distribution's own, and not a wrapper."
        if "host_files_hidden" in broken:
            cure += " Keep skills, cases and runs outside /usr, much of which a skill's workspace can read."
        raise ReplayError(
            "isolation_failed",
            f"The sandbox starts but does not isolate; these guards did not hold: {', '.join(broken)}. {cure}",
        )
