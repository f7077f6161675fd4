# The paper's decoding, with T tuned for each class.
defaults:
  - paper
  - _self_

clip_threshold: [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99]
