# @package _global_
# Table 1, "synthetic augmentation".
defaults:
  - dcase2019_event_original
  - override /augmentation: [event_original, synthetic_tags]
