# Tuned for each class on the validation part.
defaults:
  - median
  - _self_

median: auto  # 0, 3, 7 or 15 frames
threshold: [0.15, 0.25, 0.35, 0.5, 0.65, 0.8]
peak: [0, 0.5, 0.7, 0.9]
gap: auto  # 0 or 8 frames
caution: 50
