"""What a finished run or fusion leaves: its detector, scores, tables and report."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from earmark.corpus.corpus import Corpus
from earmark.detector.file import FILE_NAME, save
from earmark.detector.predictions import FitResult, held_out
from earmark.formats.cache import drop_unused
from earmark.formats.result_tables import write_table
from earmark.formats.writers import write_events
from earmark.fusion.members import VALIDATION_EVENTS
from earmark.report.page import REPORT, Run, write_report
from earmark.runs.bootstrap import save_counts
from earmark.runs.config import FuseConfig
from earmark.runs.loggers import RunLogger
from earmark.runs.run_folder import CONFIG, METRICS, read_curves, write_json

log = logging.getLogger(__name__)


def publish(
    result: FitResult, corpus: Corpus, config: FuseConfig, folder: Path, book: RunLogger
) -> dict[str, Any]:
    save(result.detector, folder / FILE_NAME)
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
    book.add_results(metrics)
    write_json(folder / METRICS, metrics)  # this marks the run as finished, whatever becomes of the report
    try:
        run = Run(
            title="/".join(folder.parts[-2:]),
            detector=result.detector,
            part="test" if test else "validation",
            predictions=test or result.validation,
            metrics=metrics,
            scoring=config.scoring,
            curves=read_curves(folder),
            tables=result.tables,
            settings=(folder / CONFIG).read_text("utf-8"),
        )
        book.add_pictures(write_report(run, folder / REPORT))
    except Exception:
        log.warning("The report could not be finished. The detector and its scores are saved.", exc_info=True)
    drop_unused()
    return metrics
