"""The whole of `eval`: prove the sandbox, run what is not finished, judge what needs it, and report.

Each attempt and each judgement is on disk the moment it ends, so an interruption loses only those under way.
"""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TypeVar
from uuid import uuid4

from skill_replay.core.errors import Problem, ReplayError
from skill_replay.core.failures import caught
from skill_replay.core.text import one_line
from skill_replay.programs.grading.qualification import require_isolation
from skill_replay.skills.attempts import bench, controls, scores
from skill_replay.skills.attempts.checks import Start, grade_checks
from skill_replay.skills.attempts.plan import Plan
from skill_replay.skills.attempts.records import Attempt, AttemptKey, Results
from skill_replay.skills.attempts.reporting import build_report, wanted
from skill_replay.skills.attempts.store import Store
from skill_replay.skills.attempts.surroundings import equip
from skill_replay.skills.cases.offered import warned_of_tools
from skill_replay.skills.live import agent, dry_run
from skill_replay.skills.live.budget import Budget
from skill_replay.skills.live.gather import Inputs, Listener, Request, gather
from skill_replay.skills.live.judge import briefing
from skill_replay.skills.live.judge.asking import Judge
from skill_replay.skills.live.model import Model, ModelError, ModelUnavailable
from skill_replay.skills.live.outside.toolbox import Toolbox, open_toolbox
from skill_replay.skills.live.reuse import Earlier
from skill_replay.skills.playback.attempt import ReplayedAttempt
from skill_replay.skills.playback.regrade import Progress, correct, replay_own
from skill_replay.skills.tools import RULES_VERSION
from skill_replay.views.folder import write_report
from skill_replay.views.review import Review
from skill_replay_sandbox.outcomes import SandboxError
from skill_replay_sandbox.workspace import probe
from skill_replay_sandbox.workspace.profile import WorkspaceHost

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")

# After one of these, every other attempt would fail in the same way.
_NO_MODEL = frozenset({"model_unreachable", "model_unauthorized", "model_not_found"})
_KILLED = re.compile(
    r"The workspace is lost|\[Exit status (129|130|137|143)\.\]"
)  # Hang-up, Ctrl-C, kill, terminate.
_INTERRUPTED = Problem("interrupted", "The run was interrupted. Continue it with --resume.")


def evaluate(request: Request, listener: Listener) -> tuple[Review, Path | None]:
    """The report that it wrote, and where it moved an earlier one. Raises only on bad input, before any attempt."""
    inputs, store = gather(request, listener), Store(request.output)
    budget = Budget(request.settings, request.max_tokens, request.max_usd)
    with (
        open_toolbox(request.tool_lists, request.mcp_config, store.reads) as toolbox,
        store.claimed(resume=request.resume),
    ):
        run = _begin(request, inputs, store, toolbox, budget, listener)
        store.write_plan(run.plan)
        run.finish(run.work)
        report = build_report(run.plan, run.results, inputs.preserved)
        return report, write_report(report, request.output)


def rehearse(request: Request, listener: Listener) -> str:
    """All that `evaluate` does before it calls a model, and what would follow."""
    inputs = gather(request, listener)
    budget = Budget(request.settings, request.max_tokens, request.max_usd)
    with (
        TemporaryDirectory() as scratch,
        open_toolbox(request.tool_lists, request.mcp_config, Path(scratch)) as toolbox,
    ):
        run = _begin(
            request,
            inputs,
            Store(request.output if request.resume else Path(scratch)),
            toolbox,
            budget,
            listener,
        )
        replace(run, store=Store(Path(scratch))).finish(run.prepare)
        run.finish(run.model)
        return dry_run.describe(run.plan, run.results, run.earlier, len(inputs.preserved.unexplained))


def _begin(
    request: Request, inputs: Inputs, store: Store, toolbox: Toolbox, budget: Budget, listener: Listener
) -> "_Run":
    catalogues = tuple(toolbox.catalogue(case.offered_tools) for case in inputs.case_set.cases)
    settings = replace(request.settings, tool_rules=RULES_VERSION)
    if (
        store.has_attempts()
    ):  # A resumed run keeps its rules and any fixed number of attempts, to stay comparable.
        before = store.read_plan().settings
        settings = replace(settings, repeats=settings.repeats or before.repeats, tool_rules=before.tool_rules)
    plan = Plan(
        inputs.draft,
        inputs.bases.skills,
        inputs.bases.description,
        inputs.reasons,
        warned_of_tools(inputs.case_set, catalogues),
        catalogues,
        settings,
        budget.prices,
    )
    store.require_same(plan)
    results = store.read_results(plan, unedited=True)
    earlier = Earlier(request.reuse, plan, results)
    listener.warn([*plan.case_set.warnings, *earlier.warnings])  # Before any token is spent.
    return _Run(request, plan, store, toolbox, results, earlier, budget, listener.progress, listener.warn)


@dataclass(frozen=True)
class _Run:
    request: Request
    plan: Plan
    store: Store
    toolbox: Toolbox
    results: Results
    earlier: Earlier
    budget: Budget
    progress: Progress
    warn: Callable[[Sequence[str]], None]
    stop: Event = field(default_factory=Event)
    """Once set, no further work starts."""
    ended: Event = field(default_factory=Event)
    """Once set, no further attempt is stored: it may have been cut short by what ended the run."""

    def finish(self, work: Callable[[], object]) -> None:
        results = self.results
        with caught() as failure:
            try:
                work()
            except ModelUnavailable as error:
                results.no_model = error.problem
            finally:
                self.ended.set()
        self.stop.set()
        results.out_of_budget = self.budget.exhausted
        if problem := failure.problem:
            results.failure = _INTERRUPTED if problem.code == "interrupted" else problem

    def model(self) -> Model:
        settings, meter = self.plan.settings, self.budget.meter("agent")
        return Model(
            settings.model,
            api=settings.api,
            effort=settings.effort,
            temperature=settings.temperature,
            meter=meter,
        )

    def prepare(self) -> WorkspaceHost:
        """Finds whatever would stop the run, before a token is spent."""
        cases = self.plan.case_set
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
        self.results.passed_idly = frozenset(
            n for n, case in enumerate(cases.cases, 1) if case in idle and not case.needs_judge
        )
        controls.require_room(host, [self.plan.bases, (self.plan.draft,)])
        return host

    def work(self) -> None:
        """Runs in rounds, since the race asks for more attempts only when it has the scores of those before."""
        results, model, host = self.results, self.model(), self.prepare()
        judge = Judge(self.plan.settings.judge_model, self.plan.settings.api, self.budget.meter("judge"))
        self._replay_unsealed(host, sorted(results.attempts))
        judged: set[AttemptKey] = set()
        while not results.failure:
            self._judge_attempts(judge, judged)
            pending = [key for key in wanted(self.plan, results) if key not in results.not_run]
            if not pending or results.no_model or self.budget.exhausted:
                return
            self._run_attempts(model, host, [key for key in pending if not self._reuse(host, key)])

    def _reuse(self, host: WorkspaceHost, key: AttemptKey) -> bool:
        if attempt := self.earlier.take(key, self.store):
            self.results.attempts[key] = attempt
            self.store.write_attempt(self.plan, attempt)
            self._replay_unsealed(host, [key])
        return bool(attempt)

    def _replay_unsealed(self, host: WorkspaceHost, keys: Sequence[AttemptKey]) -> None:
        """An attempt of the first release could have been edited unnoticed, so only what it reproduces counts."""
        unsealed = [key for key in keys if not self.results.attempts[key].ended]
        deque(correct(host, self.plan, self.results, self.store, unsealed, self.progress), maxlen=0)

    def _run_attempts(self, model: Model, host: WorkspaceHost, pending: Sequence[AttemptKey]) -> None:
        results = self.results
        for key, outcome in self._each(
            lambda key: self._sound_attempt(model, host, key), pending, "attempts"
        ):
            if isinstance(outcome, Attempt):
                results.attempts[key] = outcome
            elif isinstance(outcome, ModelError) or outcome.code in (
                "mcp_failed",
                "read_failed",
                "missing_input",
                "setup_failed",
                "attempt_killed",
            ):
                results.not_run[key] = Problem(outcome.code, outcome.message)
                if outcome.code in _NO_MODEL:
                    results.no_model = results.not_run[key]
                    self.stop.set()
            else:  # Attempts that are under way have been paid for, so they may finish.
                results.failure = Problem(outcome.code, outcome.message)
                self.stop.set()
        if not results.attempts and not results.no_model:
            results.no_model = next(
                (p for p in results.not_run.values() if p.code.startswith("model_")), None
            )

    def _sound_attempt(
        self, model: Model, host: WorkspaceHost, key: AttemptKey
    ) -> Attempt | ReplayError | SandboxError:
        """Stores an attempt, unless something other than its own calls killed its sandbox."""
        try:
            for _ in range(2):
                attempt = self._run_attempt(model, host, key)
                sound = not _looks_killed(attempt) or _is_reproduced(
                    replay_own(host, self.plan, attempt), attempt
                )
                if self.ended.is_set():
                    break
                if sound:
                    self.store.write_attempt(self.plan, attempt)
                    return attempt
        except (ReplayError, SandboxError) as error:
            return error
        return ReplayError(
            "attempt_killed", "Something outside killed its sandbox, twice. Check the host's free memory."
        )

    def _run_attempt(self, model: Model, host: WorkspaceHost, key: AttemptKey) -> Attempt:
        plan, started = self.plan, time.monotonic()
        case, skills, tools = plan.case(key), plan.skills(key), plan.catalogue(key)
        if case.missing_files:
            missing = one_line(case.missing_files[0])
            raise ReplayError(
                "missing_input", f'The input file "{missing}" is missing. Add it, or drop the case.'
            )
        with bench.open_bench(
            host, case, skills, tools, self.toolbox.answer, plan.settings.tool_rules
        ) as workbench:
            trace = agent.work(model, workbench, case, skills, tools, plan.settings.max_iterations)
            tree = workbench.tree()
            ending = "workspace_lost" if workbench.lost else trace.ending
        checks = tuple(
            grade_checks(host, case.checks, trace.calls, trace.answer, tree, Start.of(workbench.case))
        )
        artifacts = workbench.artifacts(tree)
        for artifact in artifacts:
            if artifact.sha256:
                self.store.keep(tree.entries[artifact.path].data)
        return Attempt(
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
            seconds=_since(started),
            ended=datetime.now(UTC).isoformat(timespec="seconds"),
            origin=uuid4().hex,
        )

    def _judge_attempts(self, judge: Judge, asked: set[AttemptKey]) -> None:
        """The judge is `asked` about an attempt once in a run, even if it errs."""
        results, pending = self.results, []
        for attempts in results.by_case().values():
            if scores.needs_judge(self.plan.case(attempts[0].key), attempts):
                for attempt in attempts:
                    if attempt.judgement:
                        judge.remember(self._brief(attempt), attempt.judgement)
                    elif attempt.key not in asked:
                        asked.add(attempt.key)
                        pending.append(attempt)
        if pending and not results.judge:
            self.progress(0, len(pending), "qualifying the judge")
            with self.budget.turn() as allowed:
                started = time.monotonic()
                results.judge = replace(judge.qualify(), seconds=_since(started)) if allowed else None
            # A judge that erred is tried again on resuming. One that failed a control would pass in the end.
            if results.judge and not results.judge.error:
                self.store.write_qualification(results.judge)
        if results.judge and results.judge.passed:
            self.stop.clear()  # The judge may be another model than one that was not found.
            for _, judged in self._each(
                lambda attempt: self._judge_attempt(judge, attempt), pending, "judgements"
            ):
                results.attempts[judged.key] = judged

    def _judge_attempt(self, judge: Judge, attempt: Attempt) -> Attempt:
        started = time.monotonic()
        try:
            judgement = judge.judge(self._brief(attempt))
            attempt = replace(attempt, judgement=judgement, judge_error=None, judge_seconds=_since(started))
        except ModelError as error:
            attempt = replace(attempt, judge_error=error.message)
        self.store.write_attempt(self.plan, attempt)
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
            with self.budget.turn() as allowed:
                return (item, work(item)) if allowed and not self.stop.is_set() else None

        self.progress(0, len(items), noun)
        with ThreadPool(self.request.jobs) as pool:
            for count, done in enumerate(pool.imap_unordered(unless_stopped, items), 1):
                if done:
                    yield done
                self.progress(count, len(items), f"{noun}, {self.budget.tokens:,} tokens")


def _since(started: float) -> float:
    return round(time.monotonic() - started, 1)


def _looks_killed(attempt: Attempt) -> bool:
    """A signal to the whole process tree, or the kernel running out of memory, leaves one of these traces."""
    texts = [call.result for call in attempt.calls if call.failed] + [
        check.detail for check in attempt.checks
    ]
    return attempt.ending == "workspace_lost" or any(map(_KILLED.search, texts))


def _is_reproduced(replayed: ReplayedAttempt, attempt: Attempt) -> bool:
    failed = [call.failed for call in replayed.calls] == [call.failed for call in attempt.calls]
    return replayed.lost if attempt.ending == "workspace_lost" else failed and not replayed.not_reproduced
