warp:
  kind: warp
  shift: true
  speed: 0.2  # up to this share faster or slower
  pitch: auto  # up to this share of the bands higher or lower; auto is 0.05, or less between close pitches
