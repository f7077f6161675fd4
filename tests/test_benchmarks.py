"""The benchmarks use Earmark's inner names, and must follow when those change."""

import ast
import sys
from importlib import import_module
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
SCRIPTS = sorted(path.stem for path in FOLDER.glob("*.py"))
PEERS = {"das", "librosa", "lightgbm", "sklearn", "threadpoolctl", "torch_audiomentations"}


@pytest.fixture
def on_path(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    yield
    for name in SCRIPTS:
        sys.modules.pop(name, None)


# sed_scores_peer.py runs in another Python, and does its work as it is imported.
@pytest.mark.parametrize("name", [name for name in SCRIPTS if name != "sed_scores_peer"])
def test_a_script_imports(name, on_path):
    try:
        assert Path(import_module(name).__file__).parent == FOLDER
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"{error.name} is not installed")


@pytest.mark.parametrize("name", SCRIPTS)
def test_what_a_script_takes_from_earmark_exists(name):
    """This holds for imports inside functions too, and needs no peer."""
    for node in ast.walk(ast.parse((FOLDER / f"{name}.py").read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "earmark":
            for alias in node.names:
                module = import_module(node.module)
                assert hasattr(module, alias.name) or import_module(f"{node.module}.{alias.name}")
