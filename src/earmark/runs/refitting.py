"""Training again on other labels: with the validation part, or without the events that it repeats.

These trainings are brief, so they have no checkpoint.
"""

from dataclasses import replace

from pytorch_lightning import Callback, seed_everything

from earmark.corpus.composed import hold_back
from earmark.corpus.corpus import Corpus
from earmark.detector.detector import Single
from earmark.detector.predictions import FitResult, held_out
from earmark.neural.head import Network
from earmark.neural.recipe import Learning
from earmark.runs.building import data_for, module_for
from earmark.runs.config import TrainConfig
from earmark.runs.trainer import interruptible, refitting_trainer
from earmark.training.base import DetectorModule
from earmark.training.network_module import NetworkModule
from earmark.training.pace import Pace
from earmark.training.quick_forest_module import QuickForestModule
from earmark.training.run_data import RunData
from earmark.windows import Model

REFIT_RATE = 0.5  # of the learning rate
UNSEEN = 0.25  # of the isolated events, on which a forest's decoding is tuned


def refitted_network(
    network: Network,
    config: TrainConfig,
    corpus: Corpus,
    steps: int,
    windows: list[dict[int, list[int]]],
    deadline: float | None,
) -> Network:
    """A copy that has gone on to learn from the validation part too.

    `windows` are the places at which the network has found the tags of the long recordings, in their order.
    """
    assert isinstance(config.model, Learning)
    changes: dict[str, object] = {
        "model": config.model.model_copy(update={"learning_rate": REFIT_RATE * config.model.learning_rate}),
        "trainer": config.trainer.model_copy(update={"max_steps": steps, "epochs": 1, "refit_steps": 0}),
        "seed": (config.seed + 1) % 2**32,
        "pseudo_labels": None,
        "callbacks": {},
    }
    config = config.model_copy(update=changes)

    def start(fresh: Network) -> None:
        fresh.load_state_dict(network.state_dict())

    seed_everything(config.seed, verbose=False)
    module = NetworkModule(config, corpus.classes, start)
    data = data_for(config, _all_labels(corpus), module)
    data.crops.tag_windows.update(zip(list(data.crops.tag_windows), windows, strict=False))
    _train(module, data, "Refitting on all labels", Pace(module.schedule, deadline, ends_early=False))
    return module.final.eval()


def concluded_forest(module: QuickForestModule, data: RunData, config: TrainConfig) -> FitResult:
    """Trees are sure of the events that they grew on, so their decoding is tuned on others wherever that can be."""
    corpus, classes = data.corpus, data.corpus.classes
    repeated = len(corpus.isolated) > len(classes) and corpus.validation_repeats_training
    if repeated and not config.init_from:  # whose network would know the other events too
        tuning = hold_back(corpus, UNSEEN)
        other, its_data = _grown(config, tuning, "Growing trees to tune on")
        decoder = other.conclude(its_data).detector.decoder
        assert decoder is not None
        detector = Single(module.forest, decoder, classes)
        return FitResult(detector, held_out(detector, corpus.validation))
    result = module.conclude(data)
    if not (module.recipe.refit and corpus.validation_is_held_back):
        return result
    refitted, _ = _grown(config, _all_labels(corpus), "Refitting on all labels")
    return with_model(result, refitted.forest)


def with_model(result: FitResult, refitted: Model) -> FitResult:
    """The refitted model under the earlier one's decoder."""
    earlier = result.detector
    assert isinstance(earlier, Single)
    return replace(result, detector=Single(refitted, earlier.decoder, earlier.classes), held_out=earlier)


def _all_labels(corpus: Corpus) -> Corpus:
    timed = tuple(r for r in corpus.validation if not r.has_only_tags)
    tagged = tuple(r for r in corpus.validation if r.has_only_tags)
    return replace(corpus, strong=corpus.strong + timed, weak=corpus.weak + tagged, validation=())


def _grown(config: TrainConfig, corpus: Corpus, title: str) -> tuple[QuickForestModule, RunData]:
    module = module_for(config, corpus.classes)
    assert isinstance(module, QuickForestModule)
    _train(module, data := data_for(config, corpus, module), title)
    return module, data


def _train(module: DetectorModule, data: RunData, title: str, *callbacks: Callback) -> None:
    trainer = refitting_trainer(module, module.config.trainer, title, callbacks)
    with interruptible():
        trainer.fit(module, data)
    module.to(trainer.strategy.root_device)
