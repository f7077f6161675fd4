import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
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
