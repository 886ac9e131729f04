"""This checkout's root, and its workflows as data. `support.act` runs them."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def load(name):
    """A YAML file under .github. YAML reads the key `on` as True."""
    return yaml.safe_load((ROOT / ".github" / name).read_text())
