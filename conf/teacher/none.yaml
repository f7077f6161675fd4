# @package _global_
teacher: null
