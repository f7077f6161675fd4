# @package _global_
augmentation: {}
