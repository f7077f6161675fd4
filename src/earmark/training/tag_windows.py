"""Multiple instance learning: a long recording's tags are taught at its highest-scoring windows."""

from typing import Any

from pytorch_lightning import Callback, Trainer

from earmark.data.mixture import Excerpt
from earmark.data.tag_windows import best_scoring
from earmark.training.eager import eager_outputs


class TagWindows(Callback):
    """After each epoch, lets the network find the tags anew, in as much audio as the epoch trained on."""

    def __init__(self, windows: dict[Excerpt, dict[int, list[int]]]) -> None:
        self.windows, self.visited, self.step = windows, 0, 0

    def state_dict(self) -> dict[str, Any]:
        return {
            "windows": [(*e, own) for e, own in self.windows.items()],
            "visited": self.visited,
            "step": self.step,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.windows.update({Excerpt(*excerpt): own for *excerpt, own in state_dict["windows"]})
        self.visited, self.step = state_dict["visited"], state_dict["step"]

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.global_step >= trainer.max_steps:
            return
        crops, network, wholes = module.data.crops, module.final, list(self.windows)
        samples = (trainer.global_step - self.step) * crops.size * crops.length * trainer.world_size
        due: list[Excerpt] = []
        while samples > 0 and len(due) < len(wholes):
            due.append(wholes[(self.visited + len(due)) % len(wholes)])
            samples -= due[-1].length
        self.visited, self.step = self.visited + len(due), trainer.global_step
        mine = due[trainer.global_rank :: trainer.world_size]
        each = eager_outputs(network.eval(), (crops.bank.store[whole.source] for whole in mine))
        found = {
            whole: {
                tag: best_scoring(outputs[:, 0, tag], network.hop, crops.length)
                for tag in self.windows[whole]
            }
            for whole, outputs in zip(mine, each, strict=True)
        }
        module.network.train()
        for share in module.gathered(found):
            self.windows.update(share)
