channel:
  kind: channel
  gain: 10  # dB up or down
  filter: auto  # dB up or down, at each of six frequencies; auto is 12 with little labelled audio, otherwise 6
  hiss: [-40, 0]  # dB against the clip's mean level
