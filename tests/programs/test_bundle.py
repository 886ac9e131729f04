import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError
from skill_replay.evidence import ingress, schema
from skill_replay.programs import bundle
from support.programs import bundle_bytes

MARK = "##[error]REJECTED"
CLEAN = bundle_bytes("x = 'é世🙂'\n", "y = 1\n")


def changed(path, value):
    """The clean bundle with one member replaced, or removed if `value` is `...`."""
    document = parent = json.loads(CLEAN)
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return json.dumps(document).encode()


def with_source(text):
    digest = sha256(text.encode(errors="surrogatepass"))
    return changed(["artifacts", 1], {"arm": "candidate", "source": text, "sha256": digest})


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + CLEAN,
        b"\n\n" + CLEAN + b"\n\n",
        json.dumps(json.loads(CLEAN), sort_keys=True).encode(),
        CLEAN.replace(b"y = 1", rb"\u0079 = 1"),
    ],
    ids=["CRLF", "BOM", "blank lines", "ASCII and sorted", "escaped"],
)
def test_another_spelling_is_the_same_bundle(data):
    assert bundle.read(data) == bundle.read(CLEAN)


REFUSED = {
    "empty": (b"", "invalid_json"),
    "UTF-16": (CLEAN.decode().encode("utf-16"), "not_utf8"),
    "trailing text": (CLEAN + MARK.encode(), "invalid_json"),
    "NaN": (changed(["task_id"], float("nan")), "invalid_json"),
    "infinite": (b"[1e999]", "invalid_json"),
    "long number": (b"1" * 100_000, "invalid_json"),
    "deep": (b"[" * 500_000, "too_deep"),
    "repeated key": (CLEAN.replace(b'"arm"', f'"{MARK}": 1, "{MARK}": 2, "arm"'.encode()), "duplicate_key"),
    "a list": (b"[]", "invalid_bundle"),
    "extra key": (changed([MARK], MARK), "invalid_bundle"),
    "extra inner key": (changed(["artifacts", 0, MARK], 1), "invalid_bundle"),
    "missing key": (changed(["inputs_sha256"], ...), "invalid_bundle"),
    "other version": (changed(["schema_version"], MARK), "invalid_bundle"),
    "task id": (changed(["task_id"], MARK), "invalid_bundle"),
    "final newline": (changed(["task_id"], "name\n"), "invalid_bundle"),
    "digest and newline": (changed(["grader_sha256"], "a" * 64 + "\n"), "invalid_bundle"),
    "capital digest": (changed(["grader_sha256"], "A" * 64), "invalid_bundle"),
    "arms swapped": (changed(["artifacts"], json.loads(CLEAN)["artifacts"][::-1]), "invalid_bundle"),
    "one arm": (changed(["artifacts", 1], ...), "invalid_bundle"),
    "edited source": (changed(["artifacts", 1, "source"], MARK), "source_mismatch"),
    "empty source": (with_source(""), "invalid_source"),
    "long source": (with_source("é" * 32_768 + "x"), "invalid_source"),
    "lone surrogate": (with_source("\ud800"), "invalid_source"),
}


@pytest.mark.parametrize(("data", "code"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_has_its_code_and_quotes_nothing(data, code):
    with pytest.raises(ReplayError) as raised:
        bundle.read(data)
    assert raised.value.code == code and "REJECTED" not in raised.value.message


def test_the_largest_sources_fit_however_they_are_escaped():
    data = bundle_bytes("\0" * 65_536, "[" * 65_536)
    assert len(data) <= ingress.MAX_BYTES and len(bundle.read(data).candidate) == 65_536


sources = st.text(min_size=1).map(str.encode)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
members = [[key] for key in json.loads(CLEAN)] + [
    ["artifacts", 0, key] for key in ("arm", "source", "sha256")
]


@given(sources, sources)
def test_any_source_survives_the_round_trip(baseline, candidate):
    original = bundle.Bundle(bundle.read(CLEAN).provenance, baseline, candidate)
    assert bundle.read(bundle.dump(original)) == original


@given(st.sampled_from(members), anything)
def test_no_changed_member_gets_another_source_through(path, value):
    with suppress(ReplayError):
        assert bundle.read(changed(path, value)).sources == bundle.read(CLEAN).sources


@given(st.integers(0, len(CLEAN)), st.binary(max_size=4), st.integers(0, 4))
def test_no_damage_gets_another_source_through(position, damage, removed):
    with suppress(ReplayError):
        data = CLEAN[:position] + damage + CLEAN[position + removed :]
        assert bundle.read(data).sources == bundle.read(CLEAN).sources


@pytest.mark.parametrize("path", sorted(schema.FOLDER.iterdir()), ids=lambda path: path.name)
def test_each_shipped_schema_is_a_schema(path):
    Draft202012Validator.check_schema(json.loads(path.read_bytes()))
