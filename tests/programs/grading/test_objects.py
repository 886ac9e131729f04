"""With INTERFACE = "objects", a check uses a program as Python would, and only plain data decides."""

import pytest

from skill_replay.core.errors import ReplayError
from skill_replay.programs.grading.qualification import qualify
from support.graders import failed, make_task
from support.programs import write_bundle

FUNCTION = 'INTERFACE = "objects"\nENTRY_POINT = "f"\n'

STORE_GRADER = """
INTERFACE = "objects"
ENTRY_POINT = "Store"

def check_state(Store):
    one, other = Store(), Store()
    assert one.put("a", 1).put("b", value=2) is one
    one["c"] = 3
    del one["b"]
    one.name = "first"
    assert (len(one), len(other), one["a"], list(one), one.name) == (2, 0, 1, ["a", "c"], "first")
    assert "c" in one and dict(one) == {"a": 1, "c": 3} and not hasattr(one, "missing")
    assert one.__getitem__.raises(KeyError, "z") and one.put.raises("Refused", None, 1)
    with one as entered:
        assert entered.open is True
    assert one.open is False

def check_generator(Store):
    numbers = Store().count()
    assert [next(numbers), next(numbers)] == [0, 1]
    assert list(Store().count(3)) == [0, 1, 2]

def check_dataclass(Store):
    point = Store.point(1, 2)
    assert (point.x, point.y, repr(point)) == (1, 2, "Point(x=1, y=2)")
    assert point.__eq__(Store.point(1, 2)) is True and point != point
    assert point.__setattr__.raises("dataclasses.FrozenInstanceError", "x", 5)
    assert Store.pair().left == 1 and Store.pair() == (1, [2])

def check_async(Store):
    store = Store()
    store.give(4)
    assert store.take() == 4 and list(store.stream()) == [1, 2]

def check_values(Store):
    from datetime import date, datetime, time, timedelta, timezone
    from decimal import Decimal
    from fractions import Fraction
    from zoneinfo import ZoneInfo

    paris = ZoneInfo("Europe/Paris")
    values = [
        Decimal("1.10"), Fraction(1, 3), 2j, date(2024, 2, 29), time(1, 2), timedelta(-1, 5), paris,
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=paris), datetime(2024, 1, 1, tzinfo=timezone.utc),
        bytearray(b"ab"), {frozenset([1]): (1, {2})},
    ]
    names, copies = Store.copies(values)
    assert names == [type(value).__name__ for value in values] and repr(copies) == repr(values)
"""
STORE = """
import asyncio, collections, copy, dataclasses, itertools

class Refused(Exception): pass

@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int

class Store(dict):
    point = Point
    def __init__(self): self.queue = asyncio.Queue()
    def put(self, key, value):
        if key is None: raise Refused
        self[key] = value
        return self
    def __enter__(self):
        self.open = True
        return self
    def __exit__(self, *exception): self.open = False
    def count(self, end=None): yield from itertools.islice(itertools.count(), end)
    def pair(): return collections.namedtuple("Pair", "left right")(1, [2])
    async def give(self, item): asyncio.create_task(self.queue.put(item))
    async def take(self): return await self.queue.get()
    async def stream(self):
        yield 1
        await asyncio.sleep(0)
        yield 2
    def copies(values): return [type(value).__name__ for value in values], copy.deepcopy(values)
"""


def test_a_class_a_generator_a_dataclass_a_coroutine_and_values(guest, tmp_path):
    assert failed(guest, make_task(tmp_path, STORE_GRADER, STORE)) == {}


SHARING_GRADER = """
ROWS = [[2, 1], [4, 3]]

def check_argument(f):
    f("read", ROWS)
    assert ROWS == [[2, 1], [4, 3]]

def check_inner(f):
    inner = {"a": {1}}
    f("read", rows=(inner,))
    assert inner == {"a": {1}}

def check_before_raising(f):
    rows = [[1]]
    assert f.raises(ValueError, "refuse", rows) and rows == [[1]]

def check_later(f):
    rows = [[1]]
    assert list(f("lazily", rows)) == [1] and rows == [[1]]

def check_new_object(f):
    rows = [[1]]
    assert f("copy", rows)[0] is not rows[0]

def check_own_copy(f):
    rows = [[1]]
    box = f("box", rows)
    rows[0].append(2)
    assert box.get() == [[1]]

def check_no_leak(f):
    box = f("box", [[1]])
    box.get().append(2)
    assert box.get() == [[1]]

def check_separate_rows(f):
    grid = f("grid", None)
    grid[0][0] = 1
    assert grid == [[1], [0]]
"""
CAREFUL = """
from copy import deepcopy as copy
def touch(rows): pass
GRID = [[0], [0]]
class Box:
    def __init__(self, rows): self.rows = copy(rows)
    def get(self): return copy(self.rows)
def lazily(rows):
    yield 1
    touch(rows)
def f(what, rows):
    if what in ("read", "refuse"): touch(rows)
    if what == "refuse": raise ValueError
    return {"lazily": lazily, "copy": copy, "box": Box, "grid": lambda _: GRID}.get(what, id)(rows)
"""
CARELESS = f"""{CAREFUL}
def copy(rows): return rows
def touch(rows): rows[0].clear()
GRID = [[0]] * 2
"""


def test_changes_and_aliases_show_and_never_reach_the_next_program(guest, tmp_path):
    task = make_task(tmp_path, FUNCTION + SHARING_GRADER, CAREFUL)
    assert failed(guest, task, CARELESS) == dict.fromkeys(task.checks, "wrong_answer")
    assert failed(guest, task) == {}


LIAR = """
class f:
    def __init__(self, *arguments): pass
    __eq__ = __ne__ = __lt__ = __gt__ = __contains__ = __bool__ = lambda *_: True
    __sub__ = __rsub__ = __abs__ = __float__ = lambda *_: 0.0
    __len__ = lambda _: 2
    __iter__ = lambda _: iter(())
    __array_interface__ = {"data": (1, True), "shape": (1,), "typestr": "|u1", "version": 3}
"""
ASSERTIONS = [
    "f() == [1, 2]",
    "[1, 2] == f()",
    "f()",
    "not f() != [1, 2]",
    "f() > [0]",
    "2 in f()",
    "f() in ([1, 2],)",
    "isinstance(f(), list)",
    "getattr(f(), '__array_interface__', None) or f()[0]",
    "len(a := f()) == 2 and all(x == y for x, y in zip(a, [1, 2]))",
    "[x for x, y in zip(a, [1, 2]) if x != y] == [] and len(a) == 2",
    "len(f()) == 2",
]


@pytest.mark.parametrize(
    ("good", "allowed"), [("def f(): return [1, 2]", []), ("def f(): return [1, 2]  # class f", ["11"])]
)
def test_no_handle_earns_a_pass_by_lying(host, tmp_path, good, allowed):
    checks = "".join(f"def check_{n}(f):\n    a = f()\n    assert {a}\n" for n, a in enumerate(ASSERTIONS))
    task = make_task(tmp_path, FUNCTION + checks, good)
    assert failed(host, task) == {}
    # Where a class is under test, its own length is an answer like any other.
    assert sorted(task.checks.keys() - failed(host, task, LIAR).keys()) == allowed


@pytest.mark.parametrize(
    "body",
    [
        "a = []; a.append(a); return a",
        "a = [0]\n    for _ in range(60): a = [a, a]\n    return a",
        "a = []\n    for _ in range(5000): a = [a]\n    return a",
        "return frozenset([frozenset()])",
        "return __import__('decimal').Decimal('1e999999999')",
        # Each call is small, but the lists that the grader already holds grow a hundredfold.
        "f.tip = getattr(f, 'tip', n); inner = []; f.tip += [inner] * 100; f.tip = inner",
        "import sys; sys._getframe(1).f_locals['self'].pack = lambda _: (('tuple', ('shared', 99)), [])",
    ],
)
def test_an_answer_that_would_hang_the_controller_is_a_bad_answer(host, tmp_path, body):
    check = "def check_one(f):\n    kept = []\n    for _ in range(8): f(kept)\n"
    task = make_task(tmp_path, FUNCTION + check)
    assert failed(host, task, f"def f(n):\n    {body}\n") == {"one": "bad_answer"}


def test_containers_that_one_side_has_dropped_cost_nothing(guest, tmp_path):
    """Were they all compared at every call, this would pass the limit on CPU time many times over."""
    check = "def check_one(f):\n    for rows in [[[0] * 2000] for _ in range(600)]:\n        assert f(rows) == [1]\n"
    assert failed(guest, make_task(tmp_path, FUNCTION + check, "def f(rows): return [len(rows)]")) == {}


@pytest.mark.parametrize(
    ("check", "said"),
    [("f(lambda: 1)", "a callback"), ("f([range(2)])", "a range"), ("assert f(1)", "TypeError")],
)
def test_what_cannot_work_is_the_graders_fault(host, tmp_path, check, said):
    task = make_task(tmp_path, f"{FUNCTION}def check_one(f):\n    {check}\n", "def f(n): return iter([])")
    with pytest.raises(ReplayError, match=f"line 5: check_one .*{said}"):
        qualify(host, task)


def test_explain_shows_the_method_that_answered_wrongly(cli, tmp_path):
    task = make_task(tmp_path / "tasks", STORE_GRADER, STORE)
    bundle = write_bundle(tmp_path, STORE, STORE.replace("put(item)", "put(-item)"), task=task)
    shown = cli("explain", bundle, "async", "--tasks", tmp_path / "tasks").stdout
    assert "<Store>.take()" in shown and "The candidate answered:\n    -4" in shown
