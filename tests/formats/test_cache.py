import os
import subprocess
import sys
import time

import numpy as np
import own_parts
import pytest
from builders import bursts, detector, recording, train

from earmark.detector import outputs
from earmark.formats.cache import cache_path, drop_unused


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def aged(path, days):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("kept")
    os.utime(path, (time.time() - days * 86_400,) * 2)
    return path


def test_only_our_own_unused_entries_go(cache):
    aged(cache_path("audio", "old"), 15)
    aged(cache / "audio" / f".{'0' * 32}", 15)
    aged(aged(cache_path("demo", "old") / "part/a.wav", 15).parents[1], 15)
    kept = {
        aged(cache_path("audio", "recent"), 13),
        aged(cache_path("audio", "asked for again"), 15),
        aged(cache / "audio" / f"{'0' * 32}.wav", 99),
        aged(cache / "theirs" / ("0" * 32), 99),
    }
    cache_path("audio", "asked for again")
    drop_unused()
    assert set(cache.glob("*/*")) == kept


def test_a_run_keeps_what_it_used_however_old_and_drops_the_rest(cache, tmp_path):
    train(tmp_path / "first")
    used = {file: file.stat().st_ino for file in (*cache.glob("audio/*"), *cache.glob("demo/**/*.wav"))}
    unused = aged(cache_path("audio", "another corpus"), 0)
    for entry in cache.glob("*/*"):
        aged(entry, 15)
    train(tmp_path / "second")
    assert len(used) > 20
    assert {file: file.stat().st_ino for file in used} == used
    assert not unused.exists()


def test_outputs_are_kept_until_a_models_code_is_edited(cache, tmp_path, monkeypatch):
    (source := tmp_path / "earmark/neural/head.py").parent.mkdir(parents=True)
    (tmp_path / "earmark/windows.py").touch()
    monkeypatch.setattr(outputs, "__file__", str(tmp_path / "earmark/detector/outputs.py"))
    monkeypatch.setattr(outputs, "_code", outputs._code.__wrapped__)  # as in a new process
    models, part, entries = detector().models, (recording(tmp_path / "a.wav", bursts(1)),), []
    for code in "before", "before", "after":
        source.write_text(code)
        outputs.part_outputs(models, part)
        entries.append(len(list(cache.glob("outputs/*"))))
    assert entries == [1, 1, 2]


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_outputs_that_were_cut_short_are_computed_again(cache, tmp_path, share):
    (model,), part = detector().models, (recording(tmp_path / "a.wav", bursts(1)),)
    whole = outputs.part_outputs([model], part)[0][model]
    (entry,) = cache.glob("outputs/*")
    size = entry.stat().st_size
    os.truncate(entry, int(share * size))
    np.testing.assert_array_equal(outputs.part_outputs([model], part)[0][model], whole)
    assert entry.stat().st_size == size


def test_a_read_only_installation_and_home_still_compile_and_cache(tmp_path):
    """A file stands where each folder would be made, which stops root as well."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "temporary").mkdir()
    (tmp_path / "installed.py").write_text(
        "from earmark.compiled import compiled\n"
        "from earmark.formats.cache import cache_path\n"
        "print(compiled()(lambda x: x + 1)(1), cache_path('audio').parents[2].name)\n"
    )
    unset = ("EARMARK_CACHE", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    environment = {key: value for key, value in os.environ.items() if key not in unset}
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temporary")}
    printed = subprocess.check_output([sys.executable, tmp_path / "installed.py"], env=environment, text=True)
    assert printed.split() == ["2", "temporary"]


def test_outputs_follow_an_edit_to_a_part_of_ones_own(tmp_path, monkeypatch):
    (model,) = detector(encoder={"_target_": "own_parts.Encoder", "k": 2}).models
    part = (recording(tmp_path / "a.wav", bursts(1)),)
    before = outputs.part_outputs([model], part)[0][model]
    forward = own_parts.Encoder.forward
    monkeypatch.setattr(own_parts.Encoder, "forward", lambda self, x: -forward(self, x))
    assert np.abs(outputs.part_outputs([model], part)[0][model] - before).max() > 0.1
