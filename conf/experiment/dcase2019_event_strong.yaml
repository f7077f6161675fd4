# @package _global_
# Section 3.1: the strongly labelled clips join with their times, and events are added inside their labels.
defaults:
  - dcase2019_event_original
  - _self_

batch:
  labels: both
