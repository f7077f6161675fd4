# @package _global_
# CaR-Forest on DCASE 2016 task 3, as published. Sweep both scenes: -m data.scene=home,residential_area
defaults:
  - override /data: tut2016
  - override /model: car_forest
  - override /features: gammatone
  - override /augmentation: none

model:
  silence: kept
  smoothing: {home: 0.1, residential_area: 0}
decoding:
  neighbours: 0
