import click
import pytest

from skill_replay.cli import main


def commands(group, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield " ".join([*words, name])
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))


@pytest.mark.parametrize("name", list(commands(main)))
def test_every_command_shows_an_example_before_its_options(cli, name):
    description = cli(*name.split(), "--help").stdout.partition("\nOptions:")[0]
    assert f"\n  $ skill-replay {name}" in description
