# @package _global_
# Table 1, "dynamic threshold".
defaults:
  - dcase2019_event_original
  - _self_

decoding:
  clip_threshold: 0.8
