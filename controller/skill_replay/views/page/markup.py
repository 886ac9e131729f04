"""Turns a review into HTML. Whatever came from the document is escaped here, and nowhere else."""

import base64
import hashlib
import json
import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skill_replay.core.text import counted, one_line, printable
from skill_replay.results.comparison import UNFINISHED
from skill_replay.results.conclusion import MORE_EVIDENCE, Step
from skill_replay.views.page import checks
from skill_replay.views.page.diffs import diff
from skill_replay.views.page.parts import STATES, Layout
from skill_replay.views.review import Code, Review

SIGNATURE = "<!doctype html><!-- skill-replay review page -->"
"""How every page begins, in every release."""

_BEYOND_ASCII = re.compile(r"[^\t\n -~]+")
_CODE = re.compile(r"(`[^`]{1,300}`|(?<= )/[^”]{1,300}/[a-z]*(?=”|$)|(?<= )--[a-z][a-z-]*(?: \d+)?)")
_LONG_LIST = 200  # A member with more items than this has one on each line.
_BLOCK = 100  # Lines that the browser lays out together, and only once they are in view.


def render(review: Review) -> str:
    layout = review.layout() if review.layout else checks.layout(review.comparison)
    facts = {label: str(value) for label, value in {**review.facts, **review.details}.items() if value}
    if facts.get("Verdict") == "PASS":
        facts["Verdict"] += " (delivered; this is no judgement of either arm)"
    sections = {each.anchor: each for each in review.sections if each}
    steps = [(step, _evidence(step, review, layout)) for step in review.conclusion.next_steps]
    template = _environment().get_template(layout.template)
    return template.render(
        layout.evidence,
        review=review,
        layout=layout,
        steps=steps,
        sections=sections,
        facts=facts,
        raw=_raw(review.document),
    )


def _evidence(step: Step, review: Review, layout: Layout) -> str:
    """The anchor that a step links to. Its last reference is the most exact."""
    fields = {each.anchor: each.anchor for each in review.sections if each}
    fields |= {"error": "origin"} if review.facts.get("Error") else {}
    fields |= {"qualification": "qualification"} if review.controls else {}
    anchors = {f"{file}#/{key}": at for key, at in fields.items() for file in ("report.json", "replay.json")}
    anchors |= layout.anchors
    keys = (*reversed(step.evidence_refs), step.check or "")
    lacking = step.kind == MORE_EVIDENCE and review.conclusion.missing_evidence
    return next(
        (anchors[key] for key in keys if key in anchors), "missing" if lacking else layout.main or "raw"
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    style, script = (
        (files(__package__) / "templates" / name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    policy = (
        f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'"
    )
    ours = {"signature": SIGNATURE, "style": style, "script": script, "policy": policy}
    environment.globals |= {name: Markup(text) for name, text in ours.items()}
    environment.globals |= {"states": STATES, "endings": UNFINISHED, "word_diff": diff}
    environment.tests["code"] = lambda text: isinstance(text, Code)
    environment.filters |= {
        "counted": counted,
        "one_line": one_line,
        "words": _words,
        "value": _value,
        "prose": _prose,
        "breakable": _breakable,
    }
    return environment


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _visible(value: object) -> object:
    """Spells out controls and bidirectional overrides, which could hide or reorder what the reader sees."""
    if isinstance(value, Markup) or not isinstance(value, str) or value.isprintable():
        return value
    # `printable` is given no ASCII, or it would also mark the `::` and `##[` that only a log obeys.
    return _BEYOND_ASCII.sub(lambda found: printable(found[0]), value.replace("\r\n", "\n"))


def _prose(text: str) -> Markup:
    """A sentence of ours, with its patterns, commands and options set as code. No character is added or lost."""
    pieces = _CODE.split(str(_visible(text)))
    return Markup().join(
        Markup("<code>{}</code>").format(each) if at % 2 else each for at, each in enumerate(pieces)
    )


def _breakable(name: Markup) -> Markup:
    return name.replace("_", Markup("_<wbr>"))


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _value(value: object) -> str:
    """A tool's argument as a person would read it: text as itself, anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _raw(document: dict[str, object]) -> list[Markup]:
    """The document in blocks of lines, which together parse to the same value."""
    members = ",\n".join(f"  {_json(key)}: {_member(value)}" for key, value in document.items())
    text = _BEYOND_ASCII.sub(lambda found: _escaped(found[0]), f"{{\n{members}\n}}")
    # Quotation marks are inert between tags, and escaping them would double the size of a large page.
    lines = text.replace("&", "&amp;").replace("<", "&lt;").split("\n")
    return [Markup("\n".join(lines[start : start + _BLOCK])) for start in range(0, len(lines), _BLOCK)]


def _member(value: object) -> str:
    if isinstance(value, list) and len(value) > _LONG_LIST:
        return "[\n    " + ",\n    ".join(map(_json, value)) + "\n  ]"
    return _json(value, indent=2).replace("\n", "\n  ")


def _json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _escaped(run: str) -> str:
    return run if printable(run) == run else json.dumps(run)[1:-1]
