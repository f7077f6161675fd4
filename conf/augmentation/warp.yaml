warp:
  kind: warp
  shift: true
  speed: 0.2  # up to this share faster or slower
  pitch: 0.05  # up to this share of the bands higher or lower
