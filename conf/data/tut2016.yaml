# @package _global_
defaults:
  - override /scoring: dcase2016

data:
  layout: tut2016
  root: ???
  scene: home  # or residential_area
  fold: null  # 1 to 4 validates on that fold; null pools all four, which only model=car_forest can
  held_back: 0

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
