import sys

import pytest

from earmark.errors import InputError
from earmark.parts import Part


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A module beside the user, which leaves a file when it is imported."""
    code = "import os, pathlib\npathlib.Path('imported').touch()\ndef pair(a, b=2, c=None): return a, b, c\n"
    (tmp_path / "beside.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("beside", None)


def test_a_refused_package_is_never_imported(package):
    part = Part.model_validate({"_target_": "beside.pair", "a": {"_target_": "fractions.Fraction"}})
    with pytest.raises(InputError, match="--allow beside"):
        part.admit(["besid", "fractions"])
    assert not (package / "imported").exists()
    part.admit(["beside"])
    with pytest.raises(InputError, match="--allow fractions"):
        part.parts[1].admit(["beside"])


def test_allowing_a_package_does_not_allow_what_it_imports(package):
    with pytest.raises(InputError, match="is code of"):
        Part.model_validate({"_target_": "beside.os.getcwd"}).admit(["beside"])


def test_context_fills_only_what_has_no_value(package):
    part = Part.model_validate({"_target_": "beside.pair"})
    assert part.build(a=1, b=5, c=3, d=4) == (1, 2, 3)
    assert part.changed(a=[{"_target_": "builtins.complex", "real": 7}]).build(a=1) == ([7], 2, None)
    with pytest.raises(InputError, match="missing a required argument: 'a'"):
        part.build()
