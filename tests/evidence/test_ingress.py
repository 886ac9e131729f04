import os
from pathlib import Path

import pytest

from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError
from skill_replay.evidence import download, ingress, runner
from skill_replay.evidence.ingress import BUNDLE_PATH, MAX_BYTES, Origin
from support.raw_host import tls_server
from support.repository import commit, git


def refusal(action, *arguments):
    with pytest.raises(ReplayError) as raised:
        action(*arguments)
    return raised.value


def test_pasted_values_are_the_same_values():
    assert ingress.commit_id(" " + "AB" * 20 + "\r\n") == "ab" * 20
    assert ingress.digest("\t" + "Cd" * 32 + " ") == "cd" * 32


@pytest.mark.parametrize("text", ["", "main", "a" * 39, "a" * 41, "a" * 39 + "g", "٠" * 40, "a" * 40 + "\nb"])
def test_only_a_full_commit_id_is_taken(text):
    assert refusal(ingress.commit_id, text).code == "invalid_commit"


@pytest.mark.parametrize(
    "text", ["", "a", "a/b/c", "a/..", "../b", "a/b?x", "a@evil/b", "https://github.com/a/b"]
)
def test_a_repository_name_cannot_bend_the_address(text):
    assert refusal(ingress.repository_name, text).code == "invalid_repository"


def test_a_clone_is_read_from_its_objects_and_not_its_files(tmp_path):
    first = commit(tmp_path, {BUNDLE_PATH: b"one\r\n", ".gitattributes": "* -text"})
    second = commit(tmp_path, {BUNDLE_PATH: b"two"})
    git(tmp_path, "replace", first, second)
    assert ingress.fetch(Origin(clone=tmp_path), first) == (b"one\r\n", "clone")


def test_each_way_that_a_clone_can_fail_has_its_code(tmp_path):
    clone = tmp_path / "clone"
    empty, folder = commit(clone), commit(clone, {f"{BUNDLE_PATH}/inside": "x"})
    git(clone, "rm", "-rq", "artifacts")
    full, over = (commit(clone, {BUNDLE_PATH: bytes(MAX_BYTES + extra)}) for extra in (0, 1))
    assert len(ingress.fetch(Origin(clone=clone), full)[0]) == MAX_BYTES
    expected = {
        empty: "bundle_not_found",
        folder: "bundle_not_found",
        over: "too_large",
        "0" * 40: "commit_not_found",
        git(clone, "rev-parse", f"{full}^{{tree}}"): "commit_not_found",
    }
    assert {name: refusal(ingress.fetch, Origin(clone=clone), name).code for name in expected} == expected
    assert refusal(ingress.fetch, Origin(clone=tmp_path / "absent"), full).code == "not_a_repository"


def test_an_endless_file_is_refused():
    assert refusal(ingress.fetch, Origin(file=Path("/dev/zero")), None).code == "too_large"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\r\nb\r\n", "Only line-end conversion"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (b"other", "belong together"),
    ],
)
def test_a_mismatch_names_its_likely_cause(data, cause):
    message = refusal(ingress.require_digest, data, asked := sha256(b"a\nb\n")).message
    assert cause in message and asked in message and sha256(data) in message


def test_a_commit_is_reachable_only_from_the_repositorys_own_refs(tmp_path):
    origin = tmp_path / "origin"
    on_main, tagged, from_a_fork = commit(origin), commit(origin), commit(origin)
    git(origin, "tag", "evidence", tagged)
    git(origin, "update-ref", "refs/pull/1/head", from_a_fork)
    git(origin, "reset", "--hard", on_main)
    for name, options in {"full": [], "shallow": ["--depth=1"], "narrow": ["--single-branch"]}.items():
        git(tmp_path, "clone", "--quiet", *options, origin.as_uri(), name)
    for clone in (origin, tmp_path / "full"):
        assert [ingress.reachable(clone, each) for each in (on_main, tagged, from_a_fork)] == [
            "yes",
            "yes",
            "no",
        ]
    for clone in ("shallow", "narrow", "absent"):
        assert ingress.reachable(tmp_path / clone, from_a_fork) == "not_checked"


def test_an_edited_or_uncommitted_folder_has_no_revision(tmp_path):
    head = commit(tmp_path, {"tasks/a.py": "", "other": "", ".gitignore": "ignored"})
    (tmp_path / "other").write_text("edited")
    assert runner.source_of(tmp_path / "tasks").revision == head
    (tmp_path / "tasks/a.py").write_text("edited")
    (tmp_path / "ignored").mkdir()
    (tmp_path / "ignored/b.py").touch()
    assert runner.source_of(tmp_path / "tasks").revision is None
    assert runner.source_of(tmp_path / "ignored").revision is None


@pytest.mark.parametrize(
    "edit",
    [
        lambda folder: (folder / "a.py").unlink(),
        lambda folder: (folder / "a.py").chmod(0o755),
        lambda folder: (folder / "inner/new").touch(),
        lambda folder: ((folder / "link").unlink(), (folder / "link").symlink_to("inner")),
    ],
    ids=["deleted", "mode", "added", "link"],
)
def test_any_difference_from_the_commit_costs_the_revision(tmp_path, edit):
    (tmp_path / "link").symlink_to("a.py")
    head = commit(tmp_path, {"a.py": "", "inner/b 世.py": "b"})
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__/a.pyc").touch()
    assert runner.source_of(tmp_path).revision == head
    edit(tmp_path)
    assert runner.source_of(tmp_path).revision is None


def test_asking_for_a_revision_runs_nothing_that_the_repository_configures(tmp_path):
    clone, ran = tmp_path / "clone", tmp_path / "ran"
    head = commit(clone, {"a.py": "a", ".gitattributes": "* filter=spy"})
    for key in ("core.fsmonitor", "filter.spy.clean", "filter.spy.smudge"):
        git(clone, "config", key, f"touch {ran}; cat")
    os.utime(clone / "a.py", (0, 0))
    assert runner.source_of(clone).revision == head and not ran.exists()
    git(clone, "status")  # The control.
    assert ran.exists()


@pytest.fixture
def from_raw_host(tmp_path, monkeypatch):
    """Fetches while the raw host gives one answer, beside a checkout of the commit that holds the bundle."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(download, "RETRY_PAUSES", (0, 0, 0))

    def fetch(status, data=b"bundle", other_commit=None, name="127.0.0.1"):
        held = commit(tmp_path / "clone", {BUNDLE_PATH: data})
        with tls_server(lambda r: status and r.reply(status, b"served"), tmp_path / "ca.pem", name) as port:
            monkeypatch.setattr(download, "RAW_HOST", f"https://127.0.0.1:{port}")
            try:
                return ingress.fetch(Origin(repository="a/b"), other_commit or held, tmp_path / "clone")
            except ReplayError as error:
                return error.code

    return fetch


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        (200, (b"served", "raw_host")),
        *((status, (b"bundle", "checkout_fallback")) for status in (429, 500, 503, None)),
        (404, "bundle_not_found"),
        (302, "redirect_refused"),
        (403, "http_error"),
    ],
)
def test_the_checkout_stands_in_only_for_a_host_that_is_busy_or_down(from_raw_host, status, outcome):
    assert from_raw_host(status) == outcome


def test_the_checkout_is_held_to_the_same_commit_and_limit(from_raw_host):
    assert from_raw_host(429, other_commit="0" * 40) == "http_error"
    assert from_raw_host(429, name="example.invalid") == "tls_failed"
    assert from_raw_host(429, bytes(MAX_BYTES + 1)) == "too_large"
