# @package _global_
# Two bidirectional GRU layers on the spectrogram.
defaults:
  - crnn
  - _self_

model:
  encoder: none
