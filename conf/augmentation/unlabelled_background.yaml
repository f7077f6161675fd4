unlabelled_background:
  kind: unlabelled_background
  probability: 0.5
  share: 0.5  # the background's weight in the mixture is uniform up to this
