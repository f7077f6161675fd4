# CaR-Forest's features for mixtures made from clean events (DCASE 2016 task 2).
defaults:
  - gammatone
  - _self_

window: 0.1
low: 50
noise:  # estimated by minimum statistics
  factor: 1.0  # times its power is subtracted
  floor: 1.5  # of the logarithm, for clean events too, in times the training background's magnitude
