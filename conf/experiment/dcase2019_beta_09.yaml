# @package _global_
# Table 2, β = 0.9.
defaults:
  - dcase2019_f1_loss
