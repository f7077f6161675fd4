# @package _global_
model:
  encoder: {_target_: mine.Attention, layers: 2}
  loss: {_target_: mine.Focal, gamma: 2}
augmentation:
  echo: {_target_: mine.Echo}
callbacks:
  stop: {_target_: pytorch_lightning.callbacks.EarlyStopping, monitor: validation/loss, patience: 3}
trainer:
  gradient_clip_val: 1.0
