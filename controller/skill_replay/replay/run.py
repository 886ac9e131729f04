"""One replay, from a reviewer's request to a receipt."""

from dataclasses import asdict, dataclass
from pathlib import Path

from skill_replay import guidance
from skill_replay.core import strict_json
from skill_replay.core.digests import sha256
from skill_replay.core.failures import as_failure
from skill_replay.evidence import ingress, runner
from skill_replay.evidence.ingress import Origin
from skill_replay.evidence.receipt import Receipt, blank, for_skill_run, results_sha256
from skill_replay.guidance.records import is_skill_run
from skill_replay.programs import bundle as bundles
from skill_replay.programs.bundle import Bundle
from skill_replay.programs.grading.catalogue import Catalogue
from skill_replay.programs.grading.grade import grade
from skill_replay.programs.grading.qualification import qualify, require_isolation
from skill_replay.programs.grading.task import Task, load
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.interpreter import DEFAULT_PYTHON
from skill_replay_sandbox.limits import Limits
from skill_replay_sandbox.probe import isolation


@dataclass(frozen=True)
class Request:
    """Which bundle to replay, as typed."""

    origin: Origin
    commit: str | None = None
    sha256: str | None = None
    refs: Path | None = None  # A clone: its refs say whether the commit is the repository's own.


@dataclass(frozen=True)
class Trust:
    """What this side supplies. Nothing in a bundle can change it."""

    tasks: tuple[Path, ...] = ()
    python: Path = DEFAULT_PYTHON
    limits: Limits = Limits()  # noqa: RUF009
    cases: Path | None = None  # Where a skill's cases are; by default, the current checkout.


def replay(request: Request, trust: Trust) -> Receipt:
    """Always a receipt. This is the one place where our own failures become INCONCLUSIVE."""
    receipt = blank()
    try:
        receipt["runner"] = runner.describe()
        receipt["trusted_source"] = runner.controller_source()
        receipt["controller_revision"] = receipt["trusted_source"]["revision"]
        document = strict_json.parse(_admit(request, receipt), "the bundle")
        if is_skill_run(document):
            # Imported only now, since it would slow the replay of two programs.
            from skill_replay.skills.playback.receipt import replay_bundle

            receipt = for_skill_run(receipt)
            replay_bundle(document, trust.cases, trust.python, receipt)
        else:
            _replay_programs(bundles.from_document(document), trust, receipt)
        receipt |= {"verdict": "PASS", "results_sha256": results_sha256(receipt)}
    except (Exception, KeyboardInterrupt) as error:
        receipt["error"] = as_failure(error).to_json()
    return receipt | {"guidance": guidance.replay(receipt)}


def _admit(request: Request, receipt: Receipt) -> bytes:
    """The pinned bytes. A value reaches the receipt only once it is known to be well formed."""
    origin, commit = request.origin, None
    if origin.repository is not None:
        origin = Origin(repository=ingress.repository_name(origin.repository))
    receipt["repository"] = runner.actions_repository(origin.clone) if origin.clone else origin.repository
    if request.commit is not None:
        commit = receipt["evidence_commit"] = ingress.commit_id(request.commit)
    expected = None if request.sha256 is None else ingress.digest(request.sha256)
    data, receipt["evidence_source"] = ingress.fetch(origin, commit, request.refs)
    if commit and (clone := request.refs or origin.clone):
        receipt["evidence_commit_reachable"] = ingress.reachable(clone, commit)
    if expected:
        ingress.require_digest(data, expected)
    receipt["bundle_sha256"] = sha256(data)
    return data


def trusted_task(bundle: Bundle, catalogue: Catalogue) -> Task:
    task = load(catalogue.with_grader(bundle.provenance.grader_sha256))
    if task.request_sha256 != bundle.provenance.request_sha256:
        raise catalogue.unknown_request(task.entry)
    return task


def _replay_programs(bundle: Bundle, trust: Trust, receipt: Receipt) -> None:
    # 1. The grader is chosen by digest from the trusted side, so a bundle cannot bring its own.
    receipt["provenance"] = asdict(bundle.provenance)
    task = trusted_task(bundle, Catalogue(trust.tasks))
    if not task.entry.built_in:
        receipt["trusted_source"] = runner.source_of(task.entry.path.parent)
    receipt["criteria"] = task.criteria

    # 2. The sandbox is shown to isolate here, so that no untrusted code meets one that does not.
    host = Host.find(trust.python, trust.limits)
    receipt["runner"] = runner.describe(host)
    qualification = receipt["qualification"]
    qualification["isolation"] = isolation(host)
    require_isolation(qualification["isolation"])

    # 3. The grader is shown to tell good from bad here, so that a broken one yields no score.
    controls = qualify(host, task)
    qualification |= {"verdict": "FAIL" if controls.problems else "PASS", "controls": controls.to_json()}
    controls.require()

    # 4. Both arms or neither, so that half a comparison is never reported.
    digests = bundle.source_digests
    receipt["artifacts"] = [
        {"arm": arm, "sha256": sha256(source), "result": grade(host, task, source, digests).to_json()}
        for arm, source in bundle.sources.items()
    ]
