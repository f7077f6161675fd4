# @package _global_
# Table 1, "F1 loss function", which is also β = 0.9 in Table 2.
defaults:
  - dcase2019_event_original
  - _self_

model:
  beta: 0.9
