defaults:
  - common
  - _self_
  - scoring: dcase2019
  - data: demo
  - fusion: classwise_best
  - logger: wandb

hydra:
  help:
    app_name: earmark fuse
