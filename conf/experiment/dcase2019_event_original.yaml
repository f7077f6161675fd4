# @package _global_
# The base of the 2019 paper's tables. Every other row changes the one thing that it names.
defaults:
  - override /model: cnn9
  - override /pseudo_labels: tagging
  - override /data: desed

model:
  silence: kept

batch:
  labels: tags
