# Tuned for each class on the validation part.
defaults:
  - median
  - _self_

median: [0, 0.2, 0.5, 1.0]
threshold: [0.15, 0.25, 0.35, 0.5, 0.65, 0.8]
peak: [0, 0.5, 0.7, 0.9]
gap: [0, 0.5]
caution: 50
