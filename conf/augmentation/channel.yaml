channel:
  kind: channel
  gain: 10  # dB up or down
  filter: 8  # dB up or down, at each of six frequencies
  hiss: [-40, 0]  # dB against the clip's mean level
