# @package _global_
# Table 1, "F1 loss function".
defaults:
  - dcase2019_event_original
  - _self_

model:
  beta: 0.9
