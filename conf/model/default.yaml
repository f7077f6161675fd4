# @package _global_
# The best recipe that we know. What says `auto` is chosen for the corpus and the device.
defaults:
  - override /features: fitted
  - override /augmentation: varied
  - override /decoding: viterbi
  - override /teacher: fitted

model:
  kind: network
  levels: auto
  silence: auto
  encoder: auto
  width: auto
  time_pooling: auto
  upsampling: auto
  pooling: auto
  recurrent: lstm
  recurrent_layers: 2
  residual: true
  dropout: 0.1
  clip_pooling: linear_softmax
  boundaries: true
  embedding: null  # a Hugging Face name or a _target_, whose frames join the encoder's
  embedding_frozen: true
  embedding_learning_rate: 0.0001
  loss: f1_bce
  beta: 0.0
  prior: auto
  learning_rate: 0.007
  schedule: one_cycle
  optimiser: muon
  weight_decay: 0.05
  gap: 1.5

batch:
  size: auto
  seconds: auto
  balance: 0.5

trainer:
  max_steps: auto
  refit_steps: auto
  end_early: auto
