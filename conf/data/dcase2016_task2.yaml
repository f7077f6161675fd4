# @package _global_
defaults:
  - override /scoring: dcase2016

data:
  layout: dcase2016_task2
  root: ???
  held_back: 0  # share of the isolated events to validate on instead, in composed mixtures

  # As in folder.yaml.
  labelled: null
  ignore: null
  classes: null
  rename: null
  keep_case: false
  channel: null
  label_format: null
  columns: null
  label_column: null
  encoding: null
