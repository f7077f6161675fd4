# CaR-Forest's training set from isolated events.
overlap_mix:
  kind: overlap_mix
  ratios: [-6, 0, 6]  # dB over the background
  partners: 10  # at each ratio an event occurs alone, and mixed with one event of up to this many other classes
