# @package _global_
pseudo_labels: null
