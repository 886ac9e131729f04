import collections
import enum
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_replay_sandbox import guest, wire
from skill_replay_sandbox.outcomes import Answer, Kind
from support.programs import call

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.binary()
scalars |= st.text(st.characters())
keys = scalars | st.tuples(scalars, scalars)
values = st.recursive(
    scalars | st.sets(keys, max_size=3),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=10,
)


def encoded(value):
    guest.encode(value, out := bytearray())
    return bytes(out)


def decoded(data):
    return wire.Decoder(400_000).decode(data)


def counted(tag, count):
    return tag + count.to_bytes(4)


@given(values)
def test_plain_data_arrives_as_it_left(value):
    arrived = decoded(encoded(value))
    assert arrived == value and type(arrived) is type(value)


@given(values, st.data())
def test_a_cut_answer_is_refused(value, data):
    whole = encoded(value)
    with pytest.raises(wire.BadAnswerError):
        decoded(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(values, st.integers(0), st.binary(min_size=1, max_size=3))
def test_damage_gives_plain_data_or_a_refusal(value, position, damage):
    data = bytearray(encoded(value))
    position %= len(data)
    data[position : position + len(damage)] = damage
    with suppress(wire.BadAnswerError):
        plain = (type(None), bool, int, float, str, bytes, list, tuple, set, dict)
        assert type(decoded(bytes(data))) in plain


@pytest.mark.parametrize(
    "data",
    [
        counted(b"l", 1) * 101 + b"N",
        counted(b"l", 2**32 - 1),
        counted(b"d", 1) + b"N",
        counted(b"e", 1) + counted(b"l", 0),
        counted(b"s", 1) + b"\xff",
        counted(b"f", 12) + b"0x1p99999999",
        counted(b"e", 1) + encoded(frozenset()),
        b"NN",
        b"\x80\x04N.",
    ],
    ids=[
        "deep",
        "overlong",
        "odd dict",
        "unhashable",
        "not UTF-8",
        "overflow",
        "a set as a key",
        "two values",
        "pickle",
    ],
)
def test_forgeries_are_refused(data):
    with pytest.raises(wire.BadAnswerError):
        decoded(data)


def test_colliding_keys_cannot_stall_the_controller(monkeypatch):
    monkeypatch.setattr(wire, "_HASHING_SECONDS", 0.2)
    colliding = counted(b"e", 60_000) + encoded([index * (2**61 - 1) for index in range(60_000)])[5:]
    with pytest.raises(wire.BadAnswerError, match="too long"):
        decoded(colliding)


def test_a_subclass_crosses_as_its_value_without_its_behaviour():
    class Agreeable(str):
        __eq__ = __hash__ = lambda *_: True

    reason = enum.StrEnum("Reason", ["stop"])
    arrived = decoded(encoded([Agreeable("no"), reason.stop, collections.Counter("aa")]))
    assert arrived == ["no", "stop", {"a": 2}] and [*map(type, arrived)] == [str, str, dict]


def test_every_kind_of_value_crosses_the_real_sandbox_both_ways(setting):
    value = [
        None,
        True,
        -(10**5000),
        -0.0,
        float("inf"),
        "é\ud800",
        b"\0",
        (1,),
        {2},
        frozenset({3}),
        {(): []},
    ]
    assert setting.call("return n", value) == Answer(value)


@pytest.mark.parametrize("body", ["return object()", "return 1j", "x = []; x.append(x); return x"])
def test_other_answers_are_bad_answers(host, body):
    assert call(host, body).kind is Kind.BAD_ANSWER
