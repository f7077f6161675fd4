warp:
  kind: warp
  shift: true
  speed: auto  # up to this share faster or slower; auto is 0.2, or less among many classes
  pitch: auto  # up to this share of the bands higher or lower; auto is less among more classes, or close pitches
