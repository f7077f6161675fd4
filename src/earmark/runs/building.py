"""The LightningModule and the DataModule that a run's settings describe."""

from functools import partial

from pytorch_lightning import seed_everything

from earmark.corpus.corpus import Corpus
from earmark.data.datamodule import Unlabelled
from earmark.parts import Part
from earmark.runs.config import TrainConfig
from earmark.runs.fine_tuning import source_network, take_over
from earmark.training.base import DetectorModule
from earmark.training.car_forest_module import CarForestModule
from earmark.training.network_module import NetworkModule
from earmark.training.quick_forest_module import QuickForestModule
from earmark.training.run_data import RunData


def module_for(config: TrainConfig, classes: tuple[str, ...]) -> DetectorModule:
    seed_everything(config.seed, verbose=False)
    source, allow = config.init_from, [*config.allow, *config.parts]
    if config.model.kind == "forest":
        return CarForestModule(config, classes, getattr(config.data, "scene", None))
    if config.model.kind == "quick_forest":
        return QuickForestModule(config, classes, source_network(source, allow)[0] if source else None)
    start = partial(take_over, classes=classes, path=source, allow=allow) if source else None
    return NetworkModule(config, classes, start)


def data_for(config: TrainConfig, corpus: Corpus, module: DetectorModule) -> RunData:
    """The module has then taken the data's measure."""
    unlabelled: Unlabelled = "cropped" if config.taught else "stored" if config.pseudo_labels else "unused"
    rate = module.sample_rate
    data = RunData(
        corpus,
        rate,
        config.batch.size,
        config.batch.seconds,
        augmentations=[
            a.build(sample_rate=rate) if isinstance(a, Part) else a for a in config.augmentation.values()
        ],
        labels=config.batch.labels,
        balance=config.batch.balance,
        unlabelled=unlabelled,
        seed=config.seed,
    )
    data.epoch_ends = module.epoch_ends()
    module.prepare(data)
    return data
