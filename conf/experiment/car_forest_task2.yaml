# @package _global_
# CaR-Forest on DCASE 2016 task 2, as published.
defaults:
  - override /data: dcase2016_task2
  - override /model: car_forest
  - override /features: gammatone_denoised
  - override /decoding: peaks

model:
  silence: kept
  smoothing: 0.1  # eleven segments
decoding:
  ignorance: false
  neighbours: 0
