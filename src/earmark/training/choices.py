"""Values for the settings that say `auto`, from the corpus and the machine."""

import logging
from copy import deepcopy
from typing import Any

from earmark.corpus.corpus import Corpus

log = logging.getLogger(__name__)


def resolve(given: dict[str, Any], corpus: Corpus) -> dict[str, Any]:
    config = deepcopy(given)
    if config["model"].get("clip_pooling") == "auto":
        timed = corpus.isolated or (corpus.strong and "synthetic_tags" not in config["augmentation"])
        config["model"]["clip_pooling"] = (
            "max" if timed and config["batch"]["labels"] != "tags" else "features"
        )
    return config
