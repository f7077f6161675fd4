"""Print sed_scores_eval's PSDS1, PSDS2 and mpAUC, and the seconds that the first two took once the files were read.

    $EARMARK_SED_SCORES_PYTHON benchmarks/sed_scores_peer.py REFERENCE.tsv SCORES/ [--mpauc]

sed_scores_eval needs pandas < 3, so this runs in an environment of its own.
"""

import json
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

if not find_spec("pkg_resources"):
    sys.modules["pkg_resources"] = ModuleType("pkg_resources")  # imported by a dependency, and never used

from sed_scores_eval import intersection_based, io, segment_based

reference = io.read_ground_truth_events(sys.argv[1])
scores = {path.stem: io.read_sed_scores(path) for path in Path(sys.argv[2]).glob("*.tsv")}
durations = {name: float(frames["offset"].iloc[-1]) for name, frames in scores.items()}
common = {"alpha_st": 1.0, "max_efpr": 100.0, "unit_of_time": "hour"}
scenarios = {
    "psds1": {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "cttc_threshold": None, "alpha_ct": 0.0},
    "psds2": {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5},
}
start = time.perf_counter()
results = {
    name: float(intersection_based.psds(scores, reference, durations, **common, **settings)[0])
    for name, settings in scenarios.items()
}
results["seconds"] = time.perf_counter() - start
if "--mpauc" in sys.argv:
    areas, _ = segment_based.auroc(scores, reference, durations, segment_length=1.0, max_fpr=0.1)
    results["mpauc"] = float(areas["mean"])
print(json.dumps(results))
