# CaR-Forest's features, with a wider band for classes that lie outside the published one.
defaults:
  - gammatone
  - _self_

sample_rate: auto
window: auto
low: auto
high: auto
