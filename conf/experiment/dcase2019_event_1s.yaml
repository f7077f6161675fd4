# @package _global_
# Table 1, "event 1s".
defaults:
  - dcase2019_event_original
  - override /augmentation: event_1s
