import base64
import json
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner, SSlibKey

from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError
from skill_replay.evidence import keys, schema, signature
from skill_replay.evidence import stored as results
from support.programs import read_json

ONE, TWO = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "replay.json").write_text(
        '{"schema_version": "engineering-cloud-replay-v1", "verdict": "PASS"}\n'
    )
    return results.read(tmp_path / "replay.json")


def ssh_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", path], check=True)
    return path, path.with_suffix(".pub")


def pem_key(path, passphrase="", key=ONE):
    secrecy = forms.BestAvailableEncryption(passphrase.encode()) if passphrase else forms.NoEncryption()
    path.write_bytes(key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, secrecy))
    public = key.public_key().public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)
    path.with_suffix(".pub").write_bytes(public)
    return path, path.with_suffix(".pub")


def test_securesystemslib_verifies_ours(stored):
    assert [signature.sign(stored, key) for key in (ONE, TWO, ONE)] == [1, 2, 2]
    document = read_json(signature.envelope_path(stored))
    schema.validator("envelope").validate(document)
    envelope = Envelope.from_dict(document)
    assert len(envelope.verify([SSlibKey.from_crypto(key.public_key()) for key in (ONE, TWO)], 2)) == 2
    statement = json.loads(envelope.payload)
    schema.validator("statement").validate(statement)
    assert statement["subject"] == [{"name": "replay.json", "digest": {"sha256": sha256(stored.data)}}]


def test_signers_at_the_same_moment_are_all_kept(stored):
    signers = [Ed25519PrivateKey.generate() for _ in range(16)]
    with ThreadPoolExecutor(len(signers)) as pool:
        assert sorted(pool.map(lambda key: signature.sign(stored, key), signers)) == list(range(1, 17))
    for key in signers:
        signature.require_signature(stored, key.public_key())


def theirs(stored, payload_type=signature.PAYLOAD_TYPE, **changes):
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "renamed???>>>.json", "digest": {"sha256": sha256(stored.data)}}],
        "predicateType": "urn:skill-replay:vouch:v1",
    }
    envelope = Envelope(json.dumps(statement | changes).encode(), payload_type, {})
    envelope.sign(CryptoSigner(ONE))
    return envelope.to_dict()


@pytest.mark.parametrize("alphabet", ["+/=", "-_"])
def test_we_verify_securesystemslibs_and_can_add_to_it(stored, alphabet):
    document = theirs(stored)
    spelling = str.maketrans("+/", alphabet[:2], "" if "=" in alphabet else "=")
    document["payload"] = document["payload"].translate(spelling)
    document["signatures"] = [{"sig": document["signatures"][0]["sig"].translate(spelling)}]
    signature.envelope_path(stored).write_text(json.dumps(document))
    assert signature.sign(stored, TWO) == 2
    for key in (ONE, TWO):
        signature.require_signature(stored, key.public_key())


@pytest.mark.parametrize(
    "forge",
    [
        lambda stored: theirs(stored, "text/plain"),
        lambda stored: theirs(stored, predicateType="https://slsa.dev/provenance/v1"),
        lambda stored: theirs(stored, subject=[{"digest": {"sha256": "0" * 64}}]),
        lambda stored: theirs(stored) | {"payload": theirs(stored, predicate={})["payload"]},
        lambda stored: theirs(stored) | {"payload": "!"},
        lambda stored: theirs(stored) | {"signatures": []},
        lambda stored: (
            theirs(stored) | {"signatures": [{"sig": "é"}, {"sig": base64.b64encode(bytes(64)).decode()}]}
        ),
    ],
)
def test_anything_altered_is_no_signature(stored, forge):
    signature.envelope_path(stored).write_text(json.dumps(forge(stored)))
    with pytest.raises(ReplayError):
        signature.require_signature(stored, ONE.public_key())


def test_signing_a_changed_file_loses_no_signature(stored):
    signature.sign(stored, ONE)
    before = signature.envelope_path(stored).read_bytes()
    stored.path.write_bytes(stored.data.replace(b"\n", b"\r\n"))
    with pytest.raises(ReplayError, match="line ends"):
        signature.sign(results.read(stored.path), TWO)
    assert signature.envelope_path(stored).read_bytes() == before


@pytest.mark.parametrize("make", [ssh_key, pem_key])
@pytest.mark.parametrize("passphrase", ["", "sésame"])
def test_reviewers_use_the_keys_that_they_have_however_saved(tmp_path, make, passphrase):
    private, public = make(tmp_path / "key", passphrase)
    for path in (private, public):
        path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b" \r\n") + b"\r\n")
    asked = []
    assert keys.private(private, lambda: asked.append(1) or passphrase).public_key() == keys.public(public)
    assert len(asked) == bool(passphrase)


def test_the_wrong_key_file_is_named_for_what_it_is(tmp_path):
    private, public = ssh_key(tmp_path / "key", "right")
    other_private, other_public = pem_key(tmp_path / "other", key=ec.generate_private_key(ec.SECP256R1()))
    (tmp_path / "two").write_bytes(public.read_bytes() * 2)
    for action, cause in [
        (lambda: keys.private(private, lambda: "wrong"), "passphrase is wrong"),
        (lambda: keys.private(public, input), "not a private key"),
        (lambda: keys.private(other_private, input), "not an Ed25519"),
        (lambda: keys.public(private), "is a private key"),
        (lambda: keys.public(other_public), "not an Ed25519"),
        (lambda: keys.public(tmp_path / "two"), "several keys"),
    ]:
        with pytest.raises(ReplayError, match=cause):
            action()


def test_the_passphrase_is_asked_for_at_the_terminal_and_not_echoed(stored, tmp_path):
    private, public = ssh_key(tmp_path / "key", "sesame")
    ours, terminal = pty.openpty()
    command = [
        "setsid",
        "--ctty",
        "--wait",
        sys.executable,
        "-m",
        "skill_replay",
        "sign",
        stored.path,
        "--key",
        private,
    ]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        screen = b""
        while b"Passphrase" not in screen:
            screen += os.read(ours, 1000)
        os.write(ours, b"sesame\n")
    screen += os.read(ours, 1000)
    os.close(ours), os.close(terminal)
    fingerprint = subprocess.check_output(["ssh-keygen", "-l", "-f", public]).split()[1]
    assert process.returncode == 0 and fingerprint in screen and b"sesame" not in screen
