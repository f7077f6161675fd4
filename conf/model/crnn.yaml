# @package _global_
# CNN9, then two bidirectional GRU layers.
defaults:
  - cnn9
  - _self_

model:
  recurrent_layers: 2
