# A median filter and one threshold.
defaults:
  - paper
  - _self_

median: 0.3
clip_threshold: 0
peak: 0
gap: 0
shortest: 0
