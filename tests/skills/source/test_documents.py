import os

import pytest

from skill_replay.core.errors import ReplayError
from skill_replay.skills.source import documents
from skill_replay.skills.source.documents import load_skill, skill_from_files
from support.skill_texts import RELEASE, edited, skill, write_skill


def refusal(function, *arguments):
    with pytest.raises(ReplayError) as caught:
        function(*arguments)
    return caught.value.code


def test_a_folder_gives_its_fields_and_files_but_no_evals_or_hidden_files(tmp_path):
    others = {
        "scripts/ship.sh": "#!/bin/sh\n",
        "evals/evals.json": "[]",
        ".env": "KEY=1",
        "a/__pycache__/b": "",
    }
    folder = write_skill(tmp_path / "release", RELEASE, others)
    (folder / "scripts/ship.sh").chmod(0o755)
    os.mkfifo(folder / "pipe")
    loaded = load_skill(folder)
    assert (loaded.name, loaded.version, loaded.warnings) == ("release", "1.10", ())
    assert list(loaded.files) == ["SKILL.md", "scripts/ship.sh"]
    assert loaded.executable == {"scripts/ship.sh"}
    assert loaded.body.startswith("\n# Release")
    assert (
        load_skill(folder / "SKILL.md")
        == loaded
        == skill_from_files("release", loaded.files, loaded.executable)
    )


def test_a_file_of_another_name_stands_alone(tmp_path):
    write_skill(tmp_path, "Other.", {"old.md": RELEASE})
    assert dict(load_skill(tmp_path / "old.md").files) == {"SKILL.md": RELEASE.encode()}


def test_the_digest_follows_paths_and_content():
    variants = [{}, {"a": "1"}, {"a": "2"}, {"b": "1"}]
    assert len({skill(RELEASE, files).digest for files in variants}) == 4
    assert skill(RELEASE, {"evals/a": "1"}).digest == skill(RELEASE).digest


def test_links_reach_only_files_of_the_skill(tmp_path):
    (tmp_path / "secret").write_text("secret")
    folder = write_skill(tmp_path / "release", RELEASE, {"a.md": "A", "evals/answers": "B"})
    links = {
        "in.md": "a.md",
        "out": "../secret",
        "abs": tmp_path / "secret",
        "up": "..",
        "key": "evals/answers",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    loaded = load_skill(folder)
    assert list(loaded.files) == ["SKILL.md", "a.md", "in.md"]
    assert len(loaded.warnings) == 4
    (folder / "SKILL.md").unlink()
    (folder / "SKILL.md").symlink_to("../secret")
    assert refusal(load_skill, folder) == "not_a_skill"


@pytest.mark.parametrize("saved", [RELEASE.replace("\n", "\r\n"), "\ufeff" + RELEASE, "\n" + RELEASE])
def test_line_ends_a_bom_and_a_blank_first_line_change_nothing(saved):
    assert (skill(saved).front_matter, skill(saved).body) == (
        skill(RELEASE).front_matter,
        skill(RELEASE).body,
    )


@pytest.mark.parametrize(
    "field", ["note: a: b", "note: &a [x]\nmore: [*a, *a]", "note: " + "[" * 5000, 'note: "\\UFFFFFFFF"']
)
def test_one_bad_field_spoils_no_other(field):
    loaded = skill(edited(RELEASE, "metadata:", f"{field}\nmetadata:"))
    assert (loaded.name, loaded.version) == ("release", "1.10")
    assert "field by field" in loaded.warnings[0]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("# Bare\n", "no front matter"),
        (edited(RELEASE, "name: release", "name: Release"), "lowercase"),
        (edited(RELEASE, "name: release", "name: ship"), "differs from the folder"),
        (edited(RELEASE, "Publish", "x" * 1024), "longer than 1,024"),
        (edited(RELEASE, "metadata:", "colour:"), "does not define colour"),
    ],
)
def test_a_breach_of_the_specification_is_a_warning(text, warning):
    [found] = skill(text).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"README.md": b""}, "not_a_skill"),
        ({"SKILL.md": RELEASE.encode("utf-16")}, "not_utf8"),
        ({"SKILL.md": b"", "../x": b""}, "invalid_skill"),
        ({"SKILL.md": b"", "/x": b""}, "invalid_skill"),
        ({"SKILL.md": b"x" * (documents.MAX_MAIN_BYTES + 1)}, "too_large"),
        ({"SKILL.md": b""} | {str(number): b"" for number in range(documents.MAX_FILES)}, "too_large"),
    ],
)
def test_what_cannot_be_a_skill_is_refused(files, code):
    assert refusal(skill_from_files, "x", files) == code


def test_every_public_skill_loads(corpus):
    skills = {folder.name: load_skill(folder) for folder in (corpus / "skill-md").iterdir()}
    assert all(each.body.strip() for each in skills.values())
    assert skills["competitors-analysis"].front_matter["context"] == "fork"
