defaults:
  - /decoding@decoding: tuned
  - _self_

kind: mean
