"""Ending the schedule sooner: to fit `trainer.minutes`, or once the network has stopped learning."""

import logging
import time
from typing import Any

import numpy as np
from pytorch_lightning import Callback, Trainer

PATIENCE = 2  # epochs in which neither the loss nor the score on validation improves
LOSS_GAIN, SCORE_GAIN = 0.02, 0.003  # what counts as improving: a share of the loss, and points of the score
FEWEST_STEPS = 500  # before which a pause in learning means nothing
REPLANNED = 10  # steps between two looks at the clock
# What follows the steps: seconds for the report and start-up, and for each second of audio that is scored, a share
# of what a step takes for it and the seconds of decoding.
FINISHING, FORWARD, DECODING = 12, 0.4, 0.0005
log = logging.getLogger(__name__)


class Schedule:
    """How far each step is through the planned ones. Hurrying covers the rest of the plan in fewer steps."""

    def __init__(self, planned: int) -> None:
        self.planned, self.steps, self.positions = planned, [0, planned], [0.0, float(planned)]

    @property
    def end(self) -> int:
        return self.steps[-1]

    def position(self, step: int) -> float:
        return float(np.interp(step, self.steps, self.positions))

    def hurry(self, step: int, end: int) -> None:
        reached = self.position(step)
        self.steps, self.positions = [step, min(end, self.planned)], [reached, float(self.planned)]


class Pace(Callback):
    """Either way the learning rate still falls to its end. `deadline` is in seconds since the epoch."""

    def __init__(self, schedule: Schedule, deadline: float | None, ends_early: bool) -> None:
        self.schedule, self.deadline, self.ends_early = schedule, deadline, ends_early
        self.loss, self.score, self.idle, self.latest = np.inf, -np.inf, 0, schedule.planned
        self.began, self.seconds = 0.0, list[float]()

    def state_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("loss", "score", "idle", "latest")}
        return own | {"schedule": (self.schedule.steps, self.schedule.positions)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        own = dict(state_dict)
        self.schedule.steps, self.schedule.positions = own.pop("schedule")
        vars(self).update(own)

    def on_fit_start(self, trainer: Trainer, _: Any) -> None:
        trainer.fit_loop.epoch_loop.max_steps = self.schedule.end

    def on_train_epoch_start(self, *_: Any) -> None:
        self.began = time.time()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        step, now = trainer.global_step, time.time()
        self.seconds, self.began = [*self.seconds[-5 * REPLANNED :], now - self.began], now
        if self.deadline and step % REPLANNED == 0 and 0 < step < self.schedule.end:
            each = float(np.median(self.seconds)) * trainer.accumulate_grad_batches
            steps = module.gathered(self._steps_left(module, step, self.deadline - now, each))[0]
            self._end_at(trainer, step + max(steps, 1))
        if step == self.schedule.end < self.schedule.planned:
            trainer.should_stop = True  # so that this epoch too ends with validation

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        scoring, step, figures = module.config.scoring, trainer.global_step, trainer.callback_metrics
        if not self.ends_early or "validation/loss" not in figures or step >= self.schedule.end:
            return
        loss, score = float(figures["validation/loss"]), float(figures.get(f"validation/{scoring.metric}", 0))
        score = score if scoring.higher_is_better else -score
        improved = loss < (1 - LOSS_GAIN) * self.loss or score > self.score + SCORE_GAIN
        self.idle = 0 if improved else self.idle + 1
        if improved:
            self.loss, self.score = min(loss, self.loss), max(score, self.score)
        following = next(end for end in module.epoch_ends() if end > step)
        if self.idle >= PATIENCE and step >= FEWEST_STEPS and following < self.schedule.end:
            log.info(f"The network has stopped learning, so training ends at step {following:,}.")
            self.latest = following
            self._end_at(trainer, following)

    def _end_at(self, trainer: Trainer, end: int) -> None:
        self.schedule.hurry(trainer.global_step, min(end, self.latest))
        trainer.fit_loop.epoch_loop.max_steps = self.schedule.end

    def _steps_left(self, module: Any, step: int, seconds: float, each: float) -> int:
        """The steps that leave time for the validations, tuning, the refit, the test and the report."""
        config, corpus = module.config, module.data.corpus
        validations = sum(step < end < self.schedule.end for end in module.epoch_ends()) + 1
        validation, test = (sum(r.duration for r in part) for part in (corpus.validation, corpus.test))
        a_second = FORWARD * each / (config.batch.size * config.batch.seconds) + DECODING
        seconds -= FINISHING + a_second * ((validations + 3) * validation + 2 * test)
        refit = config.trainer.refit_steps / self.schedule.planned
        return int((seconds / each - refit * step) / (1 + refit))
