kind: classwise_best
