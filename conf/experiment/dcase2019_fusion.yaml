# @package _global_
# Table 1, "fusion": a sweep over all the other rows, which are fused when it ends. Run it with -m.
defaults:
  - override /data: desed
  - override /fusion: classwise_best

hydra:
  sweeper:
    params:
      +experiment@_global_: >-
        dcase2019_event_1s,dcase2019_event_original,dcase2019_crnn,dcase2019_dynamic_threshold,
        dcase2019_unlabel_augmentation,dcase2019_f1_loss,dcase2019_synthetic_augmentation,
        dcase2019_beta_10,dcase2019_beta_07,dcase2019_beta_05,dcase2019_beta_03
