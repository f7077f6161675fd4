# @package _global_
# The quick detector: CaR-Forest's trees, on a network's clips, augmentation and decoding. See docs/forest.md.
defaults:
  - override /features: fitted
  - override /augmentation: varied
  - override /decoding: viterbi

model:
  kind: quick_forest
  levels: auto
  silence: auto
  time_pooling: auto
  embedding: null  # a Hugging Face name or a _target_, whose frames join the cepstra and their context
  clips: 960  # augmented clips to learn from
  trees: 16  # for each class
  depth: auto
  gamma: 9  # levels up to this one split by class, deeper ones by distance to the onset and offset
  tests: 1280  # tried at each node
  positives: auto  # frames of its class that a tree grows on at most, beside three times as many others
  min_segments: 8  # a node with no more frames is a leaf
  alpha: 0  # only leaves with this share of positives vote
  beta: null  # the threshold on an event's mean vote; null tunes it for each class
  smoothing: 0  # seconds over which votes are averaged
  refit: true  # grow the trees again with a validation part that was taken from the training labels

batch:
  size: 16
  seconds: auto
  balance: 0.5
  labels: strong
