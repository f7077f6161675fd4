import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr
from builders import RATE, bursts, recording

from earmark.corpus.corpus import Corpus
from earmark.data.bank import SourceBank
from earmark.data.mixture import Mark
from earmark.data.store import Store


def test_parallel_jobs_get_the_same_resampled_audio_decoded_once(tmp_path):
    part = [recording(tmp_path / f"{seed}.wav", bursts(20, seed)) for seed in range(3)]
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(lambda _: Store(part, 6000), range(4)))
    for store in stores:
        np.testing.assert_allclose(store[2], soxr.resample(bursts(20, 2), RATE, 6000), atol=1e-6)
    written = [file.stat().st_ino for file in stores[0].files]
    assert [file.stat().st_ino for file in Store(part, 6000).files] == written


def test_audio_replaced_with_the_same_size_and_date_is_decoded_anew(tmp_path):
    part = [recording(tmp_path / "a.wav", bursts(1, 0))]
    before = part[0].path.stat()
    np.testing.assert_array_equal(Store(part, RATE)[0], bursts(1, 0))
    recording(part[0].path, bursts(1, 1))
    os.utime(part[0].path, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(Store(part, RATE)[0], bursts(1, 1))


def test_training_merges_a_class_with_itself_and_clips_it_to_the_audio(tmp_path):
    events = [(0, 1, "a"), (0.2, 0.3, "a"), (1, 1.5, "a"), (1.8, 2.04, "a")]
    bank = SourceBank(Corpus(("a",), strong=(recording(tmp_path / "a.wav", bursts(2), events),)), RATE, False)
    assert bank.labels(bank.strong[0]).events == [
        Mark(0, 0, 8000),
        Mark(0, 8000, 12000),
        Mark(0, 14400, 16000),
    ]


@pytest.mark.parametrize("kept", [0, 3, 4000, -1])
def test_a_cache_entry_that_was_cut_short_is_decoded_again(tmp_path, kept):
    part = [recording(tmp_path / "a.wav", bursts(1))]
    file = Store(part, RATE).files[0]
    file.write_bytes(file.read_bytes()[:kept])
    np.testing.assert_array_equal(Store(part, RATE)[0], bursts(1))


def test_each_channel_has_an_entry_of_its_own(tmp_path):
    both = recording(tmp_path / "a.wav", np.stack([bursts(1, 0), bursts(1, 1)], 1))
    for channel in 1, 2:
        np.testing.assert_array_equal(
            Store([replace(both, channel=channel)], RATE)[0], bursts(1, channel - 1)
        )


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="the system does not list its maps")
def test_a_map_that_would_count_against_the_page_file_is_read_only(tmp_path, monkeypatch):
    monkeypatch.setattr("earmark.data.store.READ_ONLY_FROM", 1)
    store = Store([recording(tmp_path / "a.wav", bursts(1))], RATE)
    np.testing.assert_array_equal(store[0], bursts(1))
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    assert [words[1] for words in maps if words[-1] == str(store.files[0])] == ["r--s"]
