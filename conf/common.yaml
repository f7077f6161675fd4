# What `train` and `fuse` share.
defaults:
  - override /hydra/job_logging: plain
  - _self_

members: []  # detectors, runs or sweeps to fuse
allow: []  # packages whose code the parts in `members` or `init_from` may run
rerun: null  # a run whose settings are used again, in another folder
overwrite: false  # replace another run in the output folder

hydra:
  output_subdir: null  # a run writes config.yaml itself, once it knows that the folder is its own
  job:
    name: earmark
