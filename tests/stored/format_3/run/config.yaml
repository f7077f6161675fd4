scoring:
  protocol: dcase2019
  collar: 0.2
  offset_share: 0.2
  segment: 1.0
  metric: event_f1_macro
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
  split_by_events: true
fusion:
  kind: none
members: []
overwrite: false
allow: []
seed: 0
model:
  loss: f1_bce
  beta: 0.0
  prior: 0.125
  learning_rate: 0.007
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
  boundaries: true
  kind: network
  levels: relative
  encoder: compact
  width: 0.06
  pooling: stride
  upsampling: 2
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
    apart: true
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
    pitch: 0.035
  channel:
    kind: channel
    gain: 10.0
    filter: 12.0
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
  balance: 0.5
decoding:
  kind: viterbi
  weight:
  - 0.1
  - 0.25
  - 0.6
  floor:
  - 0.05
  - 0.15
  - 0.4
  ease:
  - 0.8
  - 1.5
  - 2.2
  threshold:
  - 0.05
  - 0.1
  - 0.15
  - 0.22
  - 0.35
  - 0.5
  - 0.7
  gap: auto
  shortest: auto
  evidence: 0.3
pseudo_labels: null
teacher:
  memory: 0.05
  weight: 0.0
trainer:
  max_steps: 4
  epochs: 2
  refit_steps: 1
  minutes: null
  end_early: false
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: auto
  compile: auto
  progress: false
callbacks: {}
init_from: null
