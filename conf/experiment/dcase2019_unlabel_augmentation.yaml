# @package _global_
# Table 1, "unlabel augmentation".
defaults:
  - dcase2019_event_original
  - override /augmentation: [event_original, unlabelled_background]
