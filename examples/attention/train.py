"""The run of conf/experiment/attention.yaml, from Python. Further arguments are overrides."""

import sys
from functools import partial

from mine import Attention, Echo, Focal
from pytorch_lightning.callbacks import EarlyStopping

import earmark

run = earmark.train(
    out="outputs/python",
    overrides=["trainer.gradient_clip_val=1.0", *sys.argv[1:]],
    encoder=partial(Attention, layers=2),
    loss=Focal(gamma=2),
    augmentations=[Echo()],
    callbacks=[EarlyStopping("validation/loss", patience=3)],
)
print(f"Event F1 on the test part: {run.metrics['test']['event_f1_macro']:.3f}")
