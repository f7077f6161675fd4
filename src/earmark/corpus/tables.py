"""A corpus from event tables in memory or on disk."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from earmark.corpus.corpus import Corpus, Folder, Tables
from earmark.corpus.preparing import prepared, with_split
from earmark.corpus.recordings import CorpusReader


def corpus_from_tables(
    audio: Folder | Mapping[str, Folder], tables: Mapping[str, Tables], settings: dict[str, Any]
) -> Corpus:
    reader, parts = CorpusReader(settings.get("label_column")), dict[str, Any]()
    with TemporaryDirectory() as scratch:
        for part, table in tables.items():
            path = Path(scratch, f"{part}.tsv")
            if isinstance(table, pd.DataFrame):
                table.to_csv(path, sep="\t", index=False)
            else:
                path = Path(str(table))
            joined = reader.part(Path(audio[part] if isinstance(audio, Mapping) else audio), [path])
            parts[part] = joined.weak if part == "weak" else joined.strong
    corpus = reader.finish(Corpus(**parts))
    return prepared(with_split(corpus, settings.get("validation_share", 0.2), settings.get("seed", 0)))
