defaults:
  - override /scoring: dcase2016

layout: dcase2016_task2
root: ???
held_back: 0  # share of the isolated events to validate on instead, in composed scenes
