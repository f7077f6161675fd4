# @package _global_
# Table 2, β = 0.3.
defaults:
  - dcase2019_event_original
  - _self_

model:
  beta: 0.3
