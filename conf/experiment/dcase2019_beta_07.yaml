# @package _global_
# Table 2, β = 0.7.
defaults:
  - dcase2019_event_original
  - _self_

model:
  beta: 0.7
