defaults:
  - /decoding@decoding: tuned
  - _self_

kind: classwise_weighted
