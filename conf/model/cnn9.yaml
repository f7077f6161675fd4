# @package _global_
# The 2019 paper's network and its training.
defaults:
  - override /augmentation: event_original
  - override /decoding: paper

model:
  kind: network
  levels: absolute  # or relative, which no gain changes, or both
  silence: auto  # removed, or kept where the training audio has digital silence between its events
  encoder: cnn9  # or compact, slim, none or a _target_
  width: 1.0  # times 64, 128, 256 and 512 channels
  time_pooling: 8  # feature frames in an output frame: 1, 2, 4 or 8
  upsampling: 1  # output frames for each step of a convolutional encoder and the recurrent layers: 1, 2 or 4
  pooling: max  # or average
  recurrent: gru  # or lstm
  recurrent_layers: 0
  residual: false
  dropout: 0.0
  clip_pooling: auto  # with tags only `features` (their maximum over time), otherwise `max` (of the frame scores)
  boundaries: false  # also score onsets and offsets, for decoding=viterbi
  embedding: null  # a Hugging Face name or a _target_, whose frames join the encoder's
  embedding_frozen: true
  embedding_learning_rate: 0.0001  # if it is not frozen
  loss: f1_bce  # or a _target_
  beta: 0.0  # the F1 loss's weight
  prior: 0.5  # about every class's score before training
  learning_rate: 0.001
  schedule: steps  # times 0.9 every 200 steps; or one_cycle
  optimiser: amsgrad  # or adam, muon or a _target_
  weight_decay: 0.0
  gap: 0  # output frames left free in the targets between close events of one class
