"""Small packages, and a pip and an npm that are set to find only those."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def wheel(folder, name, version, source="", requires=()):
    """It has a command of its own name, which prints its version."""
    about = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}\ndef main(): print(VERSION)\n{source}",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{about}/RECORD": "",
    }
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


def tarball(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return "sha512-" + base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()


def settings(folder):
    """The variables of a user whose index is `folder/wheels`, and whose cache is in `folder`."""
    return {
        "SKILL_REPLAY_CACHE": str(folder),
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(folder / "wheels"),
        "npm_config_cache": str(folder / "npm-cache"),
        "npm_config_update_notifier": "false",
    }


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def npm_registry(folder, marker):
    """Serves `shout` 1.2.0, whose install script would create `marker`. Yields its address and a lock file."""
    folder.mkdir()
    about = {"name": "shout", "version": "1.2.0", "bin": {"shout": "cli.js"}}
    files = {
        "package/package.json": json.dumps(about | {"scripts": {"postinstall": f"touch {marker}"}}),
        "package/index.js": "module.exports = (text) => text.toUpperCase();",
        "package/cli.js": "#!/usr/bin/env node\nconsole.log(require('.')(process.argv[2]));",
    }
    integrity = tarball(folder / "shout.tgz", files)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        release = about | {"hasInstallScript": True}
        versions = {"1.2.0": release | {"dist": {"tarball": f"{url}/shout.tgz", "integrity": integrity}}}
        (folder / "shout").write_text(json.dumps({"name": "shout", "versions": versions}))
        locked = release | {"resolved": f"{url}/shout.tgz", "integrity": integrity}
        lock = {"": {"dependencies": {"shout": "^1.0.0"}}, "node_modules/shout": locked}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield url, json.dumps({"lockfileVersion": 3, "packages": lock})
        finally:
            server.shutdown()
