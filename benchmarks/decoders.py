"""Decode the validation part of finished runs in several ways, and print the cross-fitted scores of each."""

import argparse
from importlib.resources import files
from pathlib import Path

import pandas as pd
import yaml

import earmark
from earmark.corpus.split import subsets
from earmark.decoding.tuning import BoxDecoding, Decoding, ThresholdDecoding
from earmark.decoding.viterbi_tuning import ViterbiDecoding
from earmark.detector.detector import Single
from earmark.detector.outputs import part_outputs
from earmark.detector.predictions import FitResult, tuning_set
from earmark.fusion.members import held_out_file
from earmark.metrics.scoring import Scoring
from earmark.runs.data_record import recorded_corpus
from earmark.runs.run_folder import stored_config

MEDIAN_FRAMES = 7  # with a threshold of 0.5, as the DCASE baseline decodes


def decodings(hop: float) -> dict[str, Decoding]:
    def shipped(name: str) -> dict:
        return yaml.safe_load((files("earmark.conf") / "decoding" / f"{name}.yaml").read_text("utf-8"))

    plain = {"median": MEDIAN_FRAMES * hop, "clip_threshold": 0, "peak": 0, "gap": 0, "shortest": 0}
    return {
        "viterbi": ViterbiDecoding(**shipped("viterbi")),
        "boxes": BoxDecoding(**shipped("boxes")),
        "median": ThresholdDecoding(**shipped("paper") | plain),
    }


def scores(run: Path) -> dict[tuple[str, str], float]:
    corpus, scoring = recorded_corpus(run), Scoring(**stored_config(run)["scoring"])
    detector, part, row = earmark.load(held_out_file(run) or run), corpus.validation, {}
    outputs = part_outputs(detector.models, part)
    tuning = tuning_set(
        part, (own[detector.model] for own in outputs), detector.hop, detector.classes, scoring
    )
    for name, decoding in decodings(detector.hop).items():
        decoders = decoding.tune(tuning, subsets(len(part)), corpus.strong + corpus.isolated)
        result = FitResult.cross_fitted(
            part, outputs, [Single(detector.model, d, detector.classes) for d in decoders]
        )
        found = result.validation.quick_scores(scoring)
        row |= {(score, name): found.get(score) for score in ("event_f1_macro", "psds1", "psds2")}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    runs = parser.parse_args().runs
    table = pd.DataFrame([scores(run) for run in runs], index=["/".join(run.parts[-2:]) for run in runs])
    table.columns = pd.MultiIndex.from_tuples(table.columns)
    print(table.sort_index(axis=1).to_string(na_rep="", float_format="%.3f"))


if __name__ == "__main__":
    main()
