"""What a finished run or fusion leaves: its detector, scores, tables and report."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from earmark.corpus.corpus import Corpus
from earmark.detector.detector import Detector
from earmark.detector.file import FILE_NAME, save
from earmark.detector.predictions import FitResult, Predictions, held_out
from earmark.formats.cache import drop_unused
from earmark.formats.labels import read_events
from earmark.formats.result_tables import write_table
from earmark.formats.writers import write_events
from earmark.fusion.members import HELD_OUT_FILE, VALIDATION_EVENTS
from earmark.report.page import REPORT, Run, write_report
from earmark.report.style import Picture
from earmark.runs.bootstrap import save_counts
from earmark.runs.config import FuseConfig
from earmark.runs.run_folder import CONFIG, METRICS, TABLES, read_curves, read_json, write_json

MEMORY = "memory of training events"
log = logging.getLogger(__name__)


class ResultsLogger(Protocol):
    def add_results(self, metrics: dict[str, Any]) -> None: ...

    def add_pictures(self, sections: dict[str, list[Picture]]) -> None: ...


def publish(
    result: FitResult, corpus: Corpus, config: FuseConfig, folder: Path, logger: ResultsLogger
) -> None:
    if result.held_out:  # first, so that the detector never stands without it
        save(result.held_out, folder / HELD_OUT_FILE)
    save(result.detector, folder / FILE_NAME)
    if corpus.validation_repeats_training:
        tuned = result.tuned and _as_memory(result.tuned)
        result = replace(result, validation=_as_memory(result.validation), tuned=tuned)
    test = held_out(result.detector, corpus.test) if corpus.test else None
    parts = {"validation": result.validation, "validation_tuned": result.tuned, "test": test}
    metrics = {name: predictions.scores(config.scoring) for name, predictions in parts.items() if predictions}
    for name, table in result.tables.items():
        write_table(table, folder / name)
    if result.tuned:
        every_name = pd.DataFrame({"filename": [recording.name for recording in result.validation.part]})
        write_events(
            pd.concat([every_name, result.validation.events]), folder / VALIDATION_EVENTS, overwrite=True
        )
    save_counts(parts, config.scoring, folder)
    write_json(folder / METRICS, metrics)  # this marks the run as finished, whatever becomes of the rest
    logger.add_results(metrics)
    try:
        logger.add_pictures(
            _report(result.detector, test or result.validation, result.tables, config, folder)
        )
    except Exception as error:
        log.warning(
            f"The report could not be finished ({error}). The detector and its scores are saved, and repeating "
            "the command makes the report.",
            exc_info=not isinstance(error, OSError),
        )
    drop_unused()


def rebuild_report(detector: Detector, corpus: Corpus, config: FuseConfig, folder: Path) -> None:
    """Make a finished run's report from what its folder holds, without training or tuning anything.

    Without a test part, `detector` must be the one that the validation part was held out from.
    """
    # A CaR-Forest that pools the official folds is validated on its training part.
    predictions = held_out(detector, corpus.test or corpus.validation or corpus.strong)
    if not corpus.test:
        predictions = replace(predictions, method=read_json(folder / METRICS)["validation"]["method"])
        if (folder / VALIDATION_EVENTS).is_file():
            predictions = replace(
                predictions, events=read_events(folder / VALIDATION_EVENTS).dropna(subset="onset")
            )
    names = (name for name in TABLES if (folder / name).is_file())
    tables = {name: pd.read_csv(folder / name, sep="\t", keep_default_na=False) for name in names}
    _report(detector, predictions, tables, config, folder)
    log.info("Its report was missing, and has been made again.")


def _as_memory(predictions: Predictions) -> Predictions:
    return replace(predictions, method=f"{MEMORY}, {predictions.method}")


def _report(
    detector: Detector,
    predictions: Predictions,
    tables: dict[str, pd.DataFrame],
    config: FuseConfig,
    folder: Path,
) -> dict[str, list[Picture]]:
    metrics = read_json(folder / METRICS)
    run = Run(
        title="/".join(folder.parts[-2:]),
        detector=detector,
        part="test" if "test" in metrics else "validation",
        predictions=predictions,
        metrics=metrics,
        scoring=config.scoring,
        curves=read_curves(folder),
        tables=tables,
        settings=(folder / CONFIG).read_text("utf-8"),
    )
    return write_report(run, folder / REPORT)
