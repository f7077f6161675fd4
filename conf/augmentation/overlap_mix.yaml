# CaR-Forest's training set from isolated events.
overlap_mix:
  kind: overlap_mix
  ratios: [-6, 0, 6]  # dB over the background
  offset: 4.58  # dB. In the challenge's mixtures, events' RMS lies this much further over the background than stated
  partners: 10  # at each ratio an event occurs alone, and mixed with one event of up to this many other classes
