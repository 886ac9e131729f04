"""Changes that lose nothing give no risk. Each test also shows that a real loss in the same place does."""

import json
import re
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from skill_replay.skills.diff import compare
from skill_replay.skills.diff.reports.markdown import markdown
from skill_replay.skills.diff.reports.terminal import describe
from skill_replay.skills.diff.survey import survey_of
from skill_replay.skills.diff.text.formatting import data_values
from skill_replay.skills.source.bases import Bases
from skill_replay.skills.source.reach import led_to, reachable
from support.skill_texts import RELEASE, edited, skill

quick = settings(max_examples=25, derandomize=True, deadline=None)
WORDS = [
    "tokenizer",
    "ledger",
    "invoice",
    "cluster",
    "gateway",
    "manifest",
    "pipeline",
    "snapshot",
    "archive",
    "payload",
]
words = st.sampled_from(WORDS)
values = st.recursive(
    words | st.integers(0, 99) | st.lists(words, min_size=9, max_size=12).map(" ".join),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
documents = st.dictionaries(words, values, min_size=1, max_size=3)


def kinds(findings):
    return [finding.kind for finding in findings]


def surveyed(old, new):
    return survey_of(Bases((old,), "old"), new, ())


@st.composite
def data_writers(draw, language):
    indent, sort = draw(st.sampled_from([None, 2, 4])), draw(st.booleans())
    if language == "json":
        return lambda document: json.dumps(document, indent=indent, sort_keys=sort)
    options = {
        "default_flow_style": draw(st.sampled_from([None, True, False])),
        "width": draw(st.sampled_from([30, 200])),
        "explicit_start": draw(st.booleans()),
    }
    return lambda document: yaml.safe_dump(document, indent=indent, sort_keys=sort, **options)


@pytest.mark.parametrize("language", ["json", "yaml"])
@pytest.mark.parametrize("in_fence", [False, True])
@quick
@given(document=documents, data=st.data())
def test_reformatted_data_is_no_risk(language, in_fence, document, data):
    def version(content):
        text = data.draw(data_writers(language))(content)
        if in_fence:
            return skill(f"# Settings\n\n```{language}\n{text}\n```\n")
        return skill(f"Follow settings.{language}.", {f"settings.{language}": text})

    base = version(document | {"retries": 3})
    result = compare([base], version(document | {"retries": 3}))
    assert (result.risks, result.notes) == ((), ())
    changed = compare([base], version(document | {"retries": 300}))
    assert changed.risks or (in_fence and changed.notes)


STYLED = f"""{RELEASE}
## Style

* Keep *every* file_name in **lower case**, and never rename build_id.
* Read https://example.com/guide first.

```js
const client = new Client({{retries: 3, name: 'a'}})
items.map(item => item.id)
```
"""


def rewrap(text):
    return re.sub(r"(?m)^(?:Never|This|If) .*", lambda line: textwrap.fill(line[0], 24), text)


FORMATTERS = [
    rewrap,
    lambda text: text.replace("\n* ", "\n- "),
    lambda text: text.replace("*every*", "_every_").replace("**", "__"),
    lambda text: text.replace("file_name", r"file\_name").replace("build_id", r"build\_id"),
    lambda text: re.sub(r"(?m)^\d\. ", "1. ", text),
    lambda text: text.replace(" | ", "     | ").replace("|---|---|", "| :------ | ------- |"),
    lambda text: text.replace("## Errors", "Errors\n------"),
    lambda text: text.replace("```", "~~~~"),
    lambda text: text.replace("https://example.com/guide", "<https://example.com/guide>"),
    lambda text: text.replace("description: ", "description: >-\n  "),
    lambda text: text.replace("Read Bash(git:*)", '\n  - Read\n  - "Bash(git:*)"'),
    lambda text: text.replace("{retries: 3, name: 'a'})", '{\n  retries: 3,\n  name: "a",\n});'),
    lambda text: text.replace("item =>", "(item) =>"),
]


@quick
@given(st.lists(st.sampled_from(FORMATTERS), min_size=4, unique=True))
def test_reformatted_markdown_is_no_risk(formatters):
    text = STYLED
    for formatter in formatters:
        text = formatter(text)
    for old, new in [(STYLED, text), (text, STYLED)]:
        result = compare([skill(old)], skill(new))
        assert (result.risks, result.notes) == ((), ())
    assert kinds(compare([skill(STYLED)], skill(edited(text, "must", "may"))).risks) == ["weakened_rule"]


@quick
@given(
    path=st.sampled_from(["BENCHMARK.md", "README.md", "references/old notes.md", "skill.sig", "a/b.json"]),
    is_deleted=st.booleans(),
    depth=st.integers(0, 2),
)
def test_only_a_file_that_an_agent_is_led_to_holds_a_risk(path, is_deleted, depth):
    def risks(pointer):
        chain = ["SKILL.md", *(f"hop{number}.md" for number in range(depth))]
        texts = dict(zip(chain, [*(f"Read {name}." for name in chain[1:]), pointer], strict=True))
        draft = texts if is_deleted else texts | {path: "Enjoy."}
        base = skill("", texts | {path: "Never delete the ledger."})
        assert led_to(base) <= reachable(base)
        return compare([base], skill("", draft)).risks

    assert risks("Run the benchmark, and sign the skill.") == ()
    assert path in [risk.file for risk in risks(f"Follow [this]({path.replace(' ', '%20')}).")]


@pytest.mark.parametrize(
    "text",
    [
        "Read `${CLAUDE_SKILL_DIR}/rules/api-keys.md`.",
        "Read everything in `rules/`.",
        "Read the files in the rules folder.",
        "Read rules/*.md.",
        "Read rules/api-<topic>.md.",
        "Apply the rule `api-keys`.",
        "先阅读rules/api-keys.md再开始。",
    ],
)
def test_ways_to_lead_to_a_file(text):
    assert led_to(skill(text, {"rules/api-keys.md": "", "other/x.md": ""})) == {
        "SKILL.md",
        "rules/api-keys.md",
    }


@quick
@given(
    lengths=st.lists(st.integers(4, 40), min_size=8, max_size=14),
    opening=st.sampled_from(["Use", "npm uses", "`pip` uses"]),
    in_table=st.booleans(),
    data=st.data(),
)
def test_a_sentence_that_is_the_same_is_never_reported(lengths, opening, in_table, data):
    def version(sentences):
        text = " ".join(sentences)
        return skill(f"| Rule |\n|---|\n| {text} |\n" if in_table else text)

    kept = [
        f"{opening} the {' '.join((WORDS * 5)[number : number + length])}, never `tiktoken{number}`."
        for number, length in enumerate([*lengths, 40, 40, 40][-10:])
    ]
    position = data.draw(st.integers(0, len(kept)))
    lost = "Always ask the owner before wiping a disk."
    risks = compare([version([*kept[:position], lost, *kept[position:]])], version(kept)).risks
    assert [risk.text.strip("| ") for risk in risks] == [lost]


@quick
@given(st.lists(words, min_size=5, max_size=30), st.integers(10, 90))
def test_no_quotation_is_cut_inside_a_word(some_words, repeats):
    long = " ".join(some_words * repeats)
    old, new = f"Keep {long} and never erase {long}.\n\nNever touch {long}.", f"Keep {long} and erase {long}."
    survey = surveyed(skill(old), skill(new))
    quotations = [text or "" for risk in survey.to_record().risks for text in (risk.text, risk.nearest)]
    assert quotations
    shown = " ".join([describe(survey), markdown(survey)])
    beside_cuts = re.findall(r"\w+(?=…)|(?<=…)\w+", shown) + re.findall(r"\w+", " ".join(quotations))
    assert set(beside_cuts) <= set(re.findall(r"\w+", f"{old} {new}"))


SCRIPTS = {"scripts/run.py": "import helper\n", "scripts/helper.py": "x = 1\n", "scripts/spare.py": "y = 1\n"}


@pytest.mark.parametrize(
    ("changes", "risks", "notes"),
    [
        ({"scripts/run.py": "import helper\nprint(1)\n"}, [], ["changed_script"]),
        ({"scripts/spare.py": None}, [], ["removed_file"]),
        ({"scripts/helper.py": None}, ["removed_script"], []),
        ({"scripts/helper.py": None, "scripts/run.py": "pass\n"}, [], ["removed_file", "changed_script"]),
    ],
)
def test_a_changed_script_is_a_note_and_a_deleted_one_is_a_risk_while_it_is_used(changes, risks, notes):
    files = {path: text for path, text in (SCRIPTS | changes).items() if text}
    result = compare([skill("Run scripts/run.py.", SCRIPTS)], skill("Run scripts/run.py.", files))
    assert (kinds(result.risks), kinds(result.notes)) == (risks, notes)


@pytest.mark.parametrize(
    ("old", "new", "is_correction"),
    [
        ("reference/api.md", "references/api.md", True),
        ("references/apis.md", "references/api.md", True),
        ("../docs/style.md", "../../docs/style.md", True),
        ("run.py", "${CLAUDE_SKILL_DIR}/scripts/run.py", True),
        ("staging/config.yaml", "production/config.yaml", False),
        ("scripts/run.py", "scripts/spare.py", False),
    ],
)
def test_a_corrected_path_is_a_note_and_another_file_is_a_risk(old, new, is_correction):
    files = SCRIPTS | {"references/api.md": "Be brief."}
    result = compare([skill(f"Always use `{old}` first.", files)], skill(f"Always use `{new}` first.", files))
    assert ("corrected_path" in kinds(result.notes), not result.risks) == (is_correction, is_correction)


@pytest.mark.parametrize(
    ("path", "code", "is_used"),
    [
        ("run.py", "from lib import (\n    spare,\n    helper,\n)", True),
        ("run.py", "import os, helper", True),
        ("run.py", 'run(["python", "-m", "helper"])', True),
        ("run.py", "helper = Client()  # The helper is built here.", False),
        ("run.js", "import {\n  run,\n} from './helper.js';", True),
        ("run.js", "const helper = new Client();", False),
        ("run.sh", "helper --all", True),
    ],
)
def test_a_script_uses_another_only_by_loading_it(path, code, is_used):
    text, files = f"Run scripts/{path}.", {f"scripts/{path}": code}
    result = compare([skill(text, files | {"scripts/helper.py": "x = 1"})], skill(text, files))
    assert kinds(result.risks) == ["removed_script"] * is_used


@pytest.mark.parametrize(
    ("moves", "code", "is_risk"),
    [
        ({"scripts/helper.py": "scripts/lib/helper.py"}, "import helper\n", True),
        ({"scripts/helper.py": "scripts/lib/helper.py"}, "from lib import helper\n", False),
        (
            {"scripts/helper.py": "tools/helper.py", "scripts/run.py": "tools/run.py"},
            "import helper\n",
            False,
        ),
    ],
)
def test_a_script_may_move_only_if_its_callers_follow(moves, code, is_risk):
    files = {moves.get(path, path): text for path, text in (SCRIPTS | {"scripts/run.py": code}).items()}
    result = compare([skill("Run run.py.", SCRIPTS)], skill("Run run.py.", files))
    assert kinds(result.risks) == ["removed_script"] * is_risk


def test_a_formatter_may_rewrite_toml():
    def version(text):
        return skill("Obey limits.toml.", {"limits.toml": text})

    assert not compare([version('a = "x"\nb = 1')], version("b=1\na='x'")).risks
    assert compare([version('a = "x"\nb = 1')], version("b=2\na='x'")).risks


def test_toml_with_a_key_too_deep_to_parse_quickly_is_compared_by_its_lines():
    assert data_values("a." * 100 + "a = 1", "toml") is not None
    assert data_values("a." * 101 + "a = 1", "toml") is None


def test_a_script_that_only_a_deleted_one_used_is_no_second_risk():
    result = compare([skill("Run scripts/run.py.", SCRIPTS)], skill("Run scripts/run.py."))
    assert [risk.file for risk in result.risks if risk.kind == "removed_script"] == ["scripts/run.py"]


def test_a_package_may_become_a_module_of_the_same_name():
    old = {"scripts/run.py": "import helper", "scripts/lib/helper/__init__.py": "x = 1"}
    new = {"scripts/run.py": "import helper", "scripts/helper.py": "x = 2"}
    assert not compare([skill("Run scripts/run.py.", old)], skill("Run scripts/run.py.", new)).risks


def test_a_markdown_file_called_requirements_is_prose():
    old, new = (
        skill("Read requirements.md.", {"requirements.md": f"You {each} sign."}) for each in ("must", "may")
    )
    assert kinds(compare([old], new).risks) == ["weakened_rule"]


def test_a_data_file_that_only_grew_is_a_note():
    def version(hosts):
        return skill("Obey hosts.json.", {"hosts.json": json.dumps({"blocked": hosts})})

    grown = compare([version(["b"])], version(["a", "b"]))
    assert (grown.risks, kinds(grown.notes)) == ((), ["changed_file"])
    assert kinds(compare([version(["a", "b"])], version(["b"])).risks) == ["changed_file"]


def test_a_reworked_program_is_a_note_and_one_changed_value_is_a_risk():
    text = "```python\nhook = Hook(secret, tries=3)\nevent = hook.verify(body)\n```\n"
    reworked = "```python\nchecker = make_checker(secret)\nevent = checker.parse(body, headers)\n```\n"
    result = compare([skill(text)], skill(reworked))
    assert result.risks == () and "rewrite" in kinds(result.notes)
    assert kinds(compare([skill(text)], skill(edited(text, "3", "30"))).risks) == ["changed_number"]


def test_a_very_large_change_is_summarised():
    old, new = ("".join(f"line{number} = {value}\n" for number in range(900)) for value in "12")
    survey = surveyed(skill(RELEASE, {"scripts/a.py": old}), skill(RELEASE, {"scripts/a.py": new}))
    for report in (describe(survey), markdown(survey)):
        assert len(report.splitlines()) < 200 and "840 reworded" in report and "Preserved" not in report
    assert len(survey.to_record().changes) == 900


def test_one_replaced_flag_in_a_shell_program_is_a_risk():
    old = "```sh\nTOP=$(git rev-parse --show-toplevel)\n```"
    [risk] = compare([skill(old)], skill(old.replace("show-toplevel", "force-all"))).risks
    assert risk.kind == "changed_command"


def test_a_new_link_from_the_skills_folder_is_not_broken():
    files = {"references/rules.md": "Be brief."}
    draft = skill("Hello. Read [the rules]({baseDir}/references/rules.md).", files)
    assert not compare([skill("Hello.", files)], draft).risks


def test_a_new_date_in_a_data_file_is_a_note():
    old, new = (
        skill("Read card.yaml.", {"card.yaml": f"checked: 2026-01-0{day}\nlimit: 5"}) for day in (1, 2)
    )
    result = compare([old], new)
    assert not result.risks and [note.kind for note in result.notes] == ["changed_file"]


def test_a_risk_in_a_data_file_quotes_a_line_that_was_lost():
    texts = ("kind: a\nlimit: 5", "new: 1\nkind: a\nlimit: 9")
    old, new = (skill("Read card.yaml.", {"card.yaml": text}) for text in texts)
    assert [(risk.line, risk.text) for risk in compare([old], new).risks] == [(2, "limit: 5")]
