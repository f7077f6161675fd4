# @package _global_
# CaR-Forest with the paper's features, votes and peaks; see docs/car-forest.md.
defaults:
  - override /features: gammatone_fitted
  - override /augmentation: overlap_mix
  - override /decoding: peaks

model:
  kind: forest
  silence: auto  # removed, or kept where the training audio has digital silence between its events
  trees: 10
  depth: 12
  gamma: 9  # levels up to this one split by class, deeper ones by distance to the onset and offset
  tests: 20000  # tried at each node
  subset: 0.5  # share of the segments that each tree grows on
  min_segments: 20  # a node with no more is a leaf
  alpha: null  # only leaves with this share of positives vote; null searches it for each class
  beta: null  # the threshold on the normalised votes; null searches it for each class
  smoothing: 0.05  # seconds over which votes are averaged
