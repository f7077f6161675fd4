logger:
  kind: csv
data:
  labelled: null
  ignore: null
  classes: null
  rename: null
  keep_case: false
  group: null
  channel: null
  label_format: null
  columns: null
  label_column: null
  encoding: null
  held_back: 0.0
  layout: folder
  root: corpus
  validation_share: 0.2
  seed: 0
scoring:
  protocol: dcase2019
  collar: 0.2
  offset_share: 0.2
  segment: 1.0
  metric: event_f1_macro
fusion:
  kind: none
members: []
overwrite: false
allow: []
seed: 0
model:
  loss: f1_bce
  beta: 0.0
  prior: 0.075
  learning_rate: 0.004
  schedule: one_cycle
  optimiser: muon
  weight_decay: 0.05
  gap: 1.5
  time_pooling: 2
  recurrent: lstm
  recurrent_layers: 2
  residual: true
  dropout: 0.1
  clip_pooling: linear_softmax
  silence: removed
  kind: network
  levels: relative
  encoder: slim
  width: 0.06
  pooling: stride
  embedding: null
  embedding_frozen: true
  embedding_learning_rate: 0.0001
features:
  sample_rate: 8000
  window: 0.064
  hop: 0.032
  low: 25.0
  high: 3500.0
  kind: log_mel
  bands: 64
  floor: -200.0
  spacing: mel
augmentation:
  event_mix:
    kind: event_mix
    events: 1.0
    levels:
    - -3.0
    - 9.0
  background_mix:
    kind: background_mix
    probability: 0.3
    levels:
    - -20.0
    - -5.0
  warp:
    kind: warp
    shift: true
    speed: 0.2
    pitch: 0.05
  channel:
    kind: channel
    gain: 10.0
    filter: 8.0
    hiss:
    - -40.0
    - 0.0
  masks:
    kind: masks
    share: 0.2
batch:
  size: 4
  seconds: 2.0
  labels: both
decoding:
  caution: 20.0
  kind: boxes
  step: auto
  merge:
  - 1.1
  - 1.3
  - 1.7
  - 2.5
  - 5.0
  threshold:
  - 0.1
  - 0.2
  - 0.3
  - 0.4
  - 0.5
  - 0.6
  - 0.7
  - 0.8
  - 0.9
pseudo_labels: null
teacher:
  memory: 0.05
  weight: 0.0
trainer:
  max_steps: 4
  epochs: 2
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: auto
  compile: auto
  progress: false
callbacks: {}
init_from: null
