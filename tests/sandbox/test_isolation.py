"""What a program can see of the host, and that each of bubblewrap's flags is needed."""

import os
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from skill_replay_sandbox import bubblewrap
from skill_replay_sandbox import host as host_module
from skill_replay_sandbox.host import ENVIRONMENT, ZONES, Host
from skill_replay_sandbox.interpreter import Interpreter
from skill_replay_sandbox.outcomes import Answer
from skill_replay_sandbox.probe import isolation
from skill_replay_sandbox.program import Program
from skill_replay_sandbox.staging import staged
from support.programs import call, function, unfiltered

EVERY_FILE = """
    return sorted(
        os.path.join(folder, name)
        for folder, _, names in os.walk("/") if not folder.startswith(n) for name in names
    )
"""


def without(monkeypatch, *words):
    """Takes the first run of `words` out of bubblewrap's arguments."""
    original = bubblewrap._arguments

    def arguments(*given):
        line = original(*given)
        start = next(i for i in range(len(line)) if tuple(line[i : i + len(words)]) == words)
        return line[:start] + line[start + len(words) :]

    monkeypatch.setattr(bubblewrap, "_arguments", arguments)


def broken_guards(host):
    return [guard for guard, held in isolation(host).items() if not held]


def test_every_guard_holds(setting):
    assert setting.run(lambda: broken_guards(setting.host)) == []


def test_only_the_interpreter_its_libraries_and_the_zones_are_there(setting):
    python = setting.host.interpreter
    files = setting.call(EVERY_FILE, python.standard_library_place).value
    assert [file for file in files if not file.startswith(f"{ZONES}/")] == sorted(
        [*python.files, "/dev/null"]
    )
    packages = "return [os.listdir(folder) for folder, _, _ in os.walk(n) if folder.endswith('-packages')]"
    assert not any(setting.call(packages, python.standard_library_place).value)


def test_a_host_file_is_readable_only_if_mounted(host, public_folder):
    (secret := public_folder / "secret").write_text("mine")
    mounted = replace(host.interpreter, files=host.interpreter.files | {"/secret": secret})
    assert "FileNotFoundError" in call(host, "return open(n).read()", str(secret)).exception_types
    assert call(replace(host, interpreter=mounted), "return open(n).read()", "/secret") == Answer("mine")


def test_a_staged_root_shows_the_same_files_and_is_removed(host):
    place = host.interpreter.standard_library_place
    with staged(host) as faster:
        assert call(faster, EVERY_FILE, place) == call(host, EVERY_FILE, place)
        assert broken_guards(faster) == []
    assert not faster.root or not faster.root.exists()


def test_only_the_scratch_space_is_writable(setting):
    body = """
        folders = [folder for folder, _, _ in os.walk("/")]
        return [folder for folder in folders if not os.statvfs(folder).f_flag & os.ST_RDONLY]
    """
    assert setting.call(body) == Answer(["/tmp"])


def test_no_variable_or_descriptor_of_the_controller_is_passed_on(host, monkeypatch, tmp_path):
    monkeypatch.setenv("CONTROLLER_TOKEN", "secret")
    with (tmp_path / "open").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        assert call(host, "return dict(os.environ)") == Answer(ENVIRONMENT | {"PWD": "/tmp"})
        assert "OSError" in call(host, "os.fstat(n)", file.fileno()).exception_types


def before_the_guest_starts(monkeypatch, code):
    boot = host_module._BOOT.replace("main(*settings)", f"{code}\nmain(*settings)")
    monkeypatch.setattr(host_module, "_BOOT", boot)


def test_a_descriptor_that_a_library_keeps_open_in_the_supervisor_reaches_no_check(host, monkeypatch):
    keep_open = "load_library = filter_installer\n"
    keep_open += "filter_installer = lambda rules: (posix.dup(1), posix.dup2(1, 900), load_library(rules))[2]"
    before_the_guest_starts(monkeypatch, keep_open)
    assert broken_guards(host) == []
    before_the_guest_starts(monkeypatch, "posix.closerange = max")
    assert broken_guards(host) == ["no_inherited_descriptors"]


def test_a_check_shares_no_writable_memory_with_the_supervisor(setting):
    def mappings():
        source = function("pass").encode()
        with Program(setting.host, source, "f") as program, program.check() as conversation:
            return conversation.watch.read("maps")

    modes = {line.split()[1] for line in setting.run(mappings).splitlines()}
    assert "rw-p" in modes
    assert not [mode for mode in modes if "w" in mode and "s" in mode]


@pytest.mark.parametrize(
    ("words", "guard"),
    [
        (("--unshare-net",), "own_net_namespace"),
        (("--unshare-ipc",), "own_ipc_namespace"),
        (("--unshare-pid",), "own_pid_namespace"),
        (("--unshare-uts", "--hostname", "sandbox"), "own_uts_namespace"),
        (("--remount-ro", "/"), "read_only"),
        (("--size", str(16 * 1024 * 1024)), "scratch_limited"),
    ],
)
def test_the_probe_notices_a_missing_flag(host, monkeypatch, words, guard):
    without(monkeypatch, *words)
    assert broken_guards(host) == [guard]


def test_the_probe_notices_a_filter_that_allows_everything(host):
    assert broken_guards(unfiltered(host)) == [
        "no_sockets",
        "no_new_processes",
        "no_signals",
        "only_listed_calls",
    ]


def test_the_network_is_closed_behind_the_filter_too(host, monkeypatch):
    body = "import socket; socket.create_connection(('127.0.0.1', n), 5).close()"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert "ConnectionRefusedError" in call(unfiltered(host), body, port).exception_types
        without(monkeypatch, "--unshare-net")
        assert call(unfiltered(host), body, port) == Answer(None)


def test_nested_namespaces_are_refused_behind_the_filter_too(host, monkeypatch):
    body = "import ctypes; return ctypes.CDLL(None).unshare(0x10000000)"
    assert call(unfiltered(host), body) == Answer(-1)
    without(monkeypatch, "--disable-userns")
    assert call(unfiltered(host), body) == Answer(0)


def test_the_session_is_not_shared_with_bubblewraps_outer_process(host, monkeypatch):
    assert call(unfiltered(host), "return os.getsid(0)") != Answer(0)
    without(monkeypatch, "--new-session")
    assert call(unfiltered(host), "return os.getsid(0)") == Answer(0)


def test_a_program_sees_the_same_identity_whoever_runs_it(setting):
    assert setting.call("return os.getuid(), os.getgid(), os.uname().nodename") == Answer(
        (65534, 65534, "sandbox")
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a sandbox as root")
def test_root_starts_the_sandbox_as_an_unprivileged_user(host, monkeypatch, public_folder):
    (secret := public_folder / "secret").write_text("root's")
    secret.chmod(0o600)
    host = replace(
        host, interpreter=replace(host.interpreter, files=host.interpreter.files | {"/secret": secret})
    )
    assert "PermissionError" in call(host, "return open('/secret').read()").exception_types
    monkeypatch.setattr(bubblewrap, "_unprivileged", list)
    assert call(host, "return open('/secret').read()") == Answer("root's")
    assert "unprivileged_user" in broken_guards(host)


def test_site_packages_inside_the_standard_library_are_hidden(host, public_folder, monkeypatch):
    for needed in ("encodings", "lib-dynload", "collections", "re"):
        shutil.copytree(host.interpreter.standard_library / needed, public_folder / needed)
    # Newer interpreters import more as they start, such as linecache for `-c`.
    for module in host.interpreter.standard_library.glob("*.py"):
        shutil.copy(module, public_folder)
    (public_folder / "site-packages").mkdir()
    (public_folder / "site-packages/private.py").touch()
    host = replace(host, interpreter=replace(host.interpreter, standard_library=public_folder))
    packages = f"{host.interpreter.standard_library_place}/site-packages"
    assert call(host, "return os.listdir(n)", packages) == Answer([])
    monkeypatch.setattr(Interpreter, "hidden", [])
    assert call(host, "return os.listdir(n)", packages) == Answer(["private.py"])


LEAVINGS = {
    "a file": ("open('/tmp/left', 'w').close()", "os.listdir('/tmp')"),
    "a removed file": ("open('/tmp/left', 'w').close(); os.remove('/tmp/left')", "os.stat('/tmp').st_mtime"),
    "a mode": ("os.chmod('/tmp', 0o700)", "os.stat('/tmp').st_mode"),
    "deep folders": ("[(os.mkdir('d'), os.chdir('d')) for _ in range(2500)]", "os.listdir('/tmp')"),
    "a global": ("sys.left = 1", "hasattr(sys, 'left')"),
    "a socket's flags": ("os.set_blocking(0, False); os.set_inheritable(3, True)", "os.get_inheritable(3)"),
}


@pytest.mark.parametrize(("leave", "look"), LEAVINGS.values(), ids=LEAVINGS)
def test_nothing_survives_from_one_check_to_the_next(setting, leave, look):
    source = function(f"if n:\n    {leave}\nreturn {look}").encode()

    def three_checks():
        with Program(setting.host, source, "f") as program:
            for leaves in (False, True, False):
                with program.check() as conversation:
                    yield conversation.call((leaves,), {})

    before, during, after = setting.run(lambda: list(three_checks()))
    assert before == after
    assert isinstance(during, Answer)


def test_set_order_and_random_repeat(setting):
    body = "import random; return list({'a', 'b', 'c', 'd', 'e'}), hash('a'), random.random()"
    first = setting.call(body)
    assert first == setting.call(body)
    assert first.value[2] == 0.8444218515250481  # random.seed(0), on every Python.


def test_a_virtual_environment_stands_for_its_interpreter(host, tmp_path):
    (tmp_path / "python").symlink_to("/usr/bin/python3")
    assert Host.find(Path(tmp_path / "python")).interpreter.files == host.interpreter.files
