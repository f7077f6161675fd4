masks:
  kind: masks
  share: 0.2  # of the bands, at most
