"""What a finished run or fusion leaves: its detector, scores, tables and report."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from earmark.corpus.corpus import Corpus
from earmark.detector.file import FILE_NAME, save
from earmark.detector.findings import Conclusion, held_out
from earmark.formats.cache import drop_unused
from earmark.formats.writers import write_events
from earmark.fusion.members import VALIDATION_EVENTS
from earmark.report.page import REPORT, Run, write_report
from earmark.training.config import FuseConfig
from earmark.training.folder import CONFIG, METRICS, read_curves, write_json
from earmark.training.logbook import Logbook
from earmark.training.tables import write_table

log = logging.getLogger(__name__)


def publish(
    conclusion: Conclusion, corpus: Corpus, config: FuseConfig, folder: Path, book: Logbook
) -> dict[str, Any]:
    save(conclusion.detector, folder / FILE_NAME)
    test = held_out(conclusion.detector, corpus.test) if corpus.test else None
    parts = {"validation": conclusion.validation, "validation_tuned": conclusion.tuned, "test": test}
    metrics = {name: findings.scores(config.scoring) for name, findings in parts.items() if findings}
    for name, table in conclusion.tables.items():
        write_table(table, folder / name)
    if conclusion.tuned:
        every_name = pd.DataFrame({"filename": [recording.name for recording in conclusion.validation.part]})
        write_events(
            pd.concat([every_name, conclusion.validation.events]), folder / VALIDATION_EVENTS, overwrite=True
        )
    book.add_results(metrics)
    write_json(folder / METRICS, metrics)  # this marks the run as finished, whatever becomes of the report
    try:
        run = Run(
            title="/".join(folder.parts[-2:]),
            detector=conclusion.detector,
            part="test" if test else "validation",
            findings=test or conclusion.validation,
            metrics=metrics,
            scoring=config.scoring,
            curves=read_curves(folder),
            tables=conclusion.tables,
            settings=(folder / CONFIG).read_text("utf-8"),
        )
        book.add_pictures(write_report(run, folder / REPORT))
    except Exception:
        log.warning("The report could not be finished. The detector and its scores are saved.", exc_info=True)
    drop_unused()
    return metrics
