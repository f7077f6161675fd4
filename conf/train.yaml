# A later entry may override an earlier one: data chooses its scoring, a model its features and the rest.
defaults:
  - common
  - _self_
  - scoring: dcase2019
  - data: demo
  - features: log_mel
  - augmentation: none
  - decoding: median
  - pseudo_labels: none
  - teacher: none
  - fusion: none
  - trainer: default
  - logger: wandb
  - model: default
  - experiment: null

seed: 0
init_from: null  # a detector whose network is fine-tuned, or on whose frames a forest grows
resume: null  # the folder of an interrupted run

batch:
  size: 32  # clips on each device
  seconds: 10  # a clip's length, and the window in detection
  balance: 0  # share of the strong crops that lie around an event, with all classes equally likely
  labels: both  # both, strong or tags

hydra:
  help:
    app_name: earmark train
  callbacks:
    sweep:
      _target_: earmark.cli.train.SweepWatcher
