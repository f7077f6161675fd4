background_mix:
  kind: background_mix
  probability: 0.3
  levels: [-20, -5]  # dB against the clip
