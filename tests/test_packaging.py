import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_gets_every_package():
    """They are listed by hand, and an editable install would not show that one is missing."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(file.relative_to(ROOT / "src").parent.parts) for file in ROOT.glob("src/**/*.py")}
    assert set(listed) == found | {"earmark.conf"}
