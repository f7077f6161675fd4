# @package _global_
# A Hugging Face audio encoder (AST, Whisper or wav2vec2) under the detection head.
defaults:
  - override /features: own
  - override /augmentation: [event_mix, background_mix]
  - override /decoding: boxes

model:
  kind: pretrained
  name: MIT/ast-finetuned-audioset-10-10-0.4593  # on the hub, or a folder
  frozen: true
  encoder_learning_rate: 0.00002  # when it is not frozen
  size: 256
  silence: auto
  time_pooling: 4  # frames of 10 ms in an output frame
  recurrent: lstm
  recurrent_layers: 2
  residual: true
  dropout: 0.2
  clip_pooling: linear_softmax
  boundaries: false
  loss: f1_bce
  beta: 0.0
  prior: 0.075
  learning_rate: 0.002
  schedule: one_cycle
  optimiser: muon
  weight_decay: 0.05
  gap: 1.5

batch:
  size: 16

trainer:
  max_steps: auto
