"""The real client against a real TLS server on loopback."""

import gzip
import os
import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from skill_replay.core.errors import ReplayError
from skill_replay.evidence import download
from support.raw_host import tls_server


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(download, "RETRY_PAUSES", (0, 0, 0))

    def fetch(respond, name="127.0.0.1"):
        """The body or the error's code, and the requests that were made."""
        requests = []
        with tls_server(
            lambda r: (requests.append(r.headers), respond(r)), tmp_path / "ca.pem", name
        ) as port:
            try:
                return download.get(f"https://127.0.0.1:{port}/bundle.json", 1000), requests
            except ReplayError as error:
                return error.code, requests

    return fetch


def test_one_plain_unauthenticated_read(fetch, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password secret\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    body, (headers,) = fetch(lambda request: request.reply(200, bytes(1000)))
    assert (body, headers["Accept-Encoding"], headers["Authorization"]) == (bytes(1000), "identity", None)


@pytest.mark.parametrize(
    ("status", "body", "headers", "code"),
    [
        (404, b"", {}, "bundle_not_found"),
        (403, b"", {}, "http_error"),
        (206, b"{}", {}, "http_error"),
        (302, b"", {"Location": "/elsewhere"}, "redirect_refused"),
        (200, gzip.compress(bytes(10**5)), {"Content_Encoding": "gzip"}, "encoding_refused"),
        (200, bytes(1001), {}, "too_large"),
        (200, b"cut", {"Content_Length": 100}, "fetch_failed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_at_once(fetch, status, body, headers, code):
    outcome, requests = fetch(lambda request: request.reply(status, body, **headers))
    assert (outcome, len(requests)) == (code, 1)


def test_a_busy_host_is_retried_a_few_times(fetch):
    statuses = iter([429, 503, 200])
    body, requests = fetch(lambda request: request.reply(next(statuses), b"{}", Set_Cookie="seen=1"))
    assert (body, [headers["Cookie"] for headers in requests]) == (b"{}", [None] * 3)
    outcome, requests = fetch(lambda request: request.reply(500))
    assert (outcome, len(requests)) == ("http_error", 4)


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["head", "body"]
)
def test_dripping_cannot_outlast_the_deadline(fetch, monkeypatch, start):
    def drip(request):
        request.wfile.write(start)
        for _ in range(200):
            request.wfile.write(b"x")
            time.sleep(0.05)

    monkeypatch.setattr(download, "DEADLINE_SECONDS", 1)
    assert fetch(drip)[0] == "fetch_timeout"


def test_a_certificate_for_another_name_is_refused(fetch):
    assert fetch(lambda request: request.reply(200), name="example.invalid") == ("tls_failed", [])


def test_the_proxy_variable_is_honoured(fetch, monkeypatch):
    tunnels = []

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            method, address, *_ = self.request.recv(65536).split()
            tunnels.append(method)
            with socket.create_connection(("127.0.0.1", int(address.split(b":")[1])), 5) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(upstream, self.request), daemon=True).start()
                pump(self.request, upstream)

    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.server_address[1]}")
        assert fetch(lambda request: request.reply(200, b"{}"))[0] == b"{}"
    assert tunnels == [b"CONNECT"]
