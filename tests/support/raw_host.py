"""A real TLS server on loopback, and a way to run a command where that server is GitHub's raw host."""

import http.server
import os
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import trustme

NAME = "raw.githubusercontent.com"


@contextmanager
def tls_server(respond, authority_file, name="127.0.0.1", port=0):
    """`respond(handler)` answers each GET. The server's certificate authority is written to `authority_file`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(authority_file)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                respond(self)

        def reply(self, status, body=b"", **headers):
            self.send_response(status)
            for header, value in {"Content_Length": len(body), **headers}.items():
                self.send_header(header.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def in_private_network(hub, folder, environment, status=None):
    """A command prefix. Under it there is only loopback, where the repositories `hub`/OWNER/NAME are served.

    The command gets `environment` and no other variable. With `status`, every request gets that answer. The
    certificate authority is `folder`/ca.pem, and each request is logged in `folder`/requests.
    """
    own_user = ["unshare", "--user", "--map-current-user", "--keep-caps", "--net", "--mount"]
    as_before = ["setpriv", "--ambient-caps=-all", "--inh-caps=-all"]
    if os.geteuid() == 0:
        enter = ["unshare", "--net", "--mount"]
    elif subprocess.run([*own_user, "true"], capture_output=True).returncode == 0:
        enter = own_user
    else:  # Ubuntu lets only bubblewrap make user namespaces.
        enter = ["sudo", "--non-interactive", "unshare", "--net", "--mount"]
        as_before += [f"--reuid={os.getuid()}", f"--regid={os.getgid()}", "--clear-groups"]
    # The variables travel as arguments, because sudo drops them and sudo-rs ignores a bare --preserve-env.
    cleared = ["env", "-i", *(f"{name}={value}" for name, value in environment.items())]
    return [*enter, sys.executable, "-B", __file__, hub, folder, str(status or 0), *as_before, *cleared]


def _serve_and_run(hub, folder, status, *command):
    (hosts := Path(folder, "hosts")).write_text(f"127.0.0.1 localhost {NAME}\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    def respond(request):
        with Path(folder, "requests").open("a") as log:
            print(request.path, *sorted(name.lower() for name in request.headers), file=log)
        if int(status):
            request.reply(int(status))
            return
        _, owner, name, commit, path = request.path.split("/", 4)
        show = ["git", f"--git-dir={hub}/{owner}/{name}/.git", "cat-file", "blob", f"{commit}:{path}"]
        blob = subprocess.run(show, capture_output=True)
        request.reply(404 if blob.returncode else 200, blob.stdout)

    with tls_server(respond, Path(folder, "ca.pem"), NAME, 443):
        return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(_serve_and_run(*sys.argv[1:]))
