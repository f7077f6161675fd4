# @package _global_
# Table 1, "CRNN".
defaults:
  - dcase2019_event_original
  - override /model: crnn
