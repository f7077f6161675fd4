# @package _global_
# Table 2, β = 1.0.
defaults:
  - dcase2019_event_original
  - _self_

model:
  beta: 1.0
