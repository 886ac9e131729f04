"""The whole of `eval`: prove the sandbox, run what is not finished, judge what needs it, and report.

Each attempt and each judgement is on disk the moment it ends, so an interruption loses only those under way.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Event
from typing import TypeVar

from skill_replay.core.errors import Problem, ReplayError
from skill_replay.core.failures import caught
from skill_replay.core.text import one_line
from skill_replay.programs.grading.qualification import require_isolation
from skill_replay.skills.attempts import bench, controls, scores
from skill_replay.skills.attempts.checks import Start, grade_checks
from skill_replay.skills.attempts.plan import Plan
from skill_replay.skills.attempts.records import Attempt, AttemptKey, Results, Settings
from skill_replay.skills.attempts.reporting import build_report
from skill_replay.skills.attempts.store import Store
from skill_replay.skills.attempts.surroundings import equip
from skill_replay.skills.cases.model import CaseSet
from skill_replay.skills.cases.offered import warned_of_tools
from skill_replay.skills.diff import Reason
from skill_replay.skills.live import agent
from skill_replay.skills.live.judge import briefing
from skill_replay.skills.live.judge.asking import Judge
from skill_replay.skills.live.model import Model, ModelError, ModelUnavailable
from skill_replay.skills.live.outside.toolbox import Toolbox, open_toolbox
from skill_replay.skills.source.bases import Bases
from skill_replay.skills.source.documents import Skill
from skill_replay.skills.tools import RULES_VERSION
from skill_replay.views.folder import write_report
from skill_replay.views.review import Review
from skill_replay_sandbox.outcomes import SandboxError
from skill_replay_sandbox.workspace import probe
from skill_replay_sandbox.workspace.profile import WorkspaceHost

Progress = Callable[[int, int, str], None]
_Item = TypeVar("_Item")
_Done = TypeVar("_Done")

# After one of these, every other attempt would fail in the same way.
_NO_MODEL = frozenset({"model_unreachable", "model_unauthorized", "model_not_found"})
_INTERRUPTED = Problem("interrupted", "The run was interrupted. Continue it with --resume.")


@dataclass(frozen=True)
class Request:
    draft: Skill
    bases: Bases
    reasons: tuple[Reason, ...]
    case_set: CaseSet
    settings: Settings
    tool_lists: Sequence[Path]
    mcp_config: Path | None
    output: Path
    python: Path
    jobs: int
    resume: bool
    private: Sequence[Path] = ()
    """Where the skills, the cases and the run lie, for the probe to prove out of the agent's sight."""


def evaluate(
    request: Request, progress: Progress, warn: Callable[[Sequence[str]], None]
) -> tuple[Review, Path | None]:
    """The report that it wrote, and where it moved an earlier one. Raises only on bad input, before any attempt."""
    store = Store(request.output)
    with (
        open_toolbox(request.tool_lists, request.mcp_config, store.reads) as toolbox,
        store.claimed(resume=request.resume),
    ):
        catalogues = tuple(toolbox.catalogue(case.offered_tools) for case in request.case_set.cases)
        bases = request.bases
        # A run that is resumed keeps its rules, so that its attempts stay comparable.
        rules = store.read_plan().settings.tool_rules if store.has_attempts() else RULES_VERSION
        plan = Plan(
            request.draft,
            bases.skills,
            bases.description,
            request.reasons,
            warned_of_tools(request.case_set, catalogues),
            catalogues,
            replace(request.settings, tool_rules=rules),
        )
        warn(plan.case_set.warnings)  # Before any token is spent.
        store.write_plan(plan)
        results = store.read_results(plan)
        _Run(request, plan, store, toolbox, results, progress, warn).finish()
        report = build_report(plan, results)
        return report, write_report(report, request.output)


@dataclass(frozen=True)
class _Run:
    request: Request
    plan: Plan
    store: Store
    toolbox: Toolbox
    results: Results
    progress: Progress
    warn: Callable[[Sequence[str]], None]
    stop: Event = field(default_factory=Event)

    def finish(self) -> None:
        results = self.results
        with caught() as failure:
            try:
                self._work()
            except ModelUnavailable as error:
                results.no_model = error.problem
        self.stop.set()
        if problem := failure.problem:
            results.failure = _INTERRUPTED if problem.code == "interrupted" else problem

    def _work(self) -> None:
        settings, cases = self.plan.settings, self.plan.case_set
        model = Model(
            settings.model, api=settings.api, effort=settings.effort, temperature=settings.temperature
        )
        host, packages = equip(
            WorkspaceHost.find(self.request.python),
            cases.environment,
            lambda: self.progress(0, 1, "installing the environment"),
        )
        self.store.write_environment(packages)
        self.results.environment = packages
        self.results.isolation = probe.isolation(host, [*self.request.private, Path.home()])
        require_isolation(self.results.isolation)
        if idle := controls.passed_idly(cases, controls.do_nothing(host, cases)):
            self.warn([controls.complaint(idle)])
        self._run_attempts(model, host)
        if not self.results.failure:
            self._judge_attempts(Judge(settings.judge_model, settings.api))

    def _run_attempts(self, model: Model, host: WorkspaceHost) -> None:
        results = self.results
        pending = [key for key in self.plan.keys if key not in results.attempts]
        for key, outcome in self._each(lambda key: self._run_attempt(model, host, key), pending, "arms"):
            if isinstance(outcome, Attempt):
                results.attempts[key] = outcome
            elif isinstance(outcome, ModelError) or outcome.code in (
                "mcp_failed",
                "read_failed",
                "missing_input",
                "setup_failed",
            ):
                results.not_run[key] = Problem(outcome.code, outcome.message)
                if outcome.code in _NO_MODEL:
                    results.no_model = results.not_run[key]
                    self.stop.set()
            else:  # Arms that are under way have been paid for, so they may finish.
                results.failure = Problem(outcome.code, outcome.message)
                self.stop.set()
        if not results.attempts and not results.no_model:
            results.no_model = next(
                (p for p in results.not_run.values() if p.code.startswith("model_")), None
            )

    def _run_attempt(
        self, model: Model, host: WorkspaceHost, key: AttemptKey
    ) -> Attempt | ReplayError | SandboxError:
        plan = self.plan
        case, skills, tools = plan.case(key), plan.skills(key), plan.catalogue(key)
        if case.missing_files:
            missing = one_line(case.missing_files[0])
            return ReplayError(
                "missing_input", f'The input file "{missing}" is missing. Add it, or drop the case.'
            )
        try:
            rules = plan.settings.tool_rules
            with bench.open_bench(host, case, skills, tools, self.toolbox.answer, rules) as workbench:
                trace = agent.work(model, workbench, case, skills, tools, plan.settings.max_iterations)
                tree = workbench.tree()
                ending = "workspace_lost" if workbench.lost else trace.ending
            start = Start.of(workbench.case)
            checks = tuple(grade_checks(host, case.checks, trace.calls, trace.answer, tree, start))
            artifacts = workbench.artifacts(tree)
            for artifact in artifacts:
                if artifact.sha256:
                    self.store.keep(tree.entries[artifact.path].data)
            attempt = Attempt(
                key,
                trace.calls,
                trace.answer,
                ending,
                artifacts,
                tree.left_out,
                checks,
                trace.tokens,
                warnings=trace.warnings,
                exchanges=tuple(workbench.exchanges),
            )
            self.store.write_attempt(attempt)
        except (ReplayError, SandboxError) as error:
            return error
        return attempt

    def _judge_attempts(self, judge: Judge) -> None:
        results, pending = self.results, []
        for attempts in results.by_case().values():
            if scores.needs_judge(self.plan.case(attempts[0].key), attempts):
                for attempt in attempts:
                    if attempt.judgement:
                        judge.remember(self._brief(attempt), attempt.judgement)
                    else:
                        pending.append(attempt)
        if pending and not results.judge:
            self.progress(0, len(pending), "qualifying the judge")
            results.judge = judge.qualify()
            # A judge that erred is tried again on resuming. One that failed a control would pass in the end.
            if not results.judge.error:
                self.store.write_qualification(results.judge)
        if results.judge and results.judge.passed:
            self.stop.clear()  # The judge may be another model than one that was not found.
            for _, judged in self._each(
                lambda attempt: self._judge_attempt(judge, attempt), pending, "judgements"
            ):
                results.attempts[judged.key] = judged

    def _judge_attempt(self, judge: Judge, attempt: Attempt) -> Attempt:
        try:
            attempt = replace(attempt, judgement=judge.judge(self._brief(attempt)), judge_error=None)
        except ModelError as error:
            attempt = replace(attempt, judge_error=error.message)
        self.store.write_attempt(attempt)
        return attempt

    def _brief(self, attempt: Attempt) -> briefing.Brief:
        case, tools = self.plan.case(attempt.key), self.plan.catalogue(attempt.key)
        return briefing.brief(
            case, tools, attempt.calls, attempt.answer, attempt.artifacts, attempt.exchanges
        )

    def _each(
        self, work: Callable[[_Item], _Done], items: Sequence[_Item], noun: str
    ) -> Iterator[tuple[_Item, _Done]]:
        """Results as they come. This pool's threads are daemons, so Ctrl-C waits for no model."""

        def unless_stopped(item: _Item) -> tuple[_Item, _Done] | None:
            return None if self.stop.is_set() else (item, work(item))

        self.progress(0, len(items), noun)
        with ThreadPool(self.request.jobs) as pool:
            for count, done in enumerate(pool.imap_unordered(unless_stopped, items), 1):
                if done:
                    yield done
                self.progress(count, len(items), f"{noun}, {self._tokens():,} tokens")

    def _tokens(self) -> int:
        attempts = self.results.attempts.values()
        spent = [self.results.judge, *attempts, *(attempt.judgement for attempt in attempts)]
        return sum(each.tokens.total for each in spent if each)
