# @package _global_
defaults:
  - override /scoring: dcase2016

data:
  layout: dcase2016_task2
  root: ???
  held_back: 0  # share of the isolated events to validate on instead, in composed scenes
