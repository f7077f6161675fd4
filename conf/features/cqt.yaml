# nnAudio's constant-Q transform. What says `auto` is chosen as for features=fitted.
_target_: nnAudio.features.CQT2010v2
sr: auto
hop_length: auto
fmin: auto
fmax: auto
bins_per_octave: 12
n_bins: auto  # as many as reach from fmin to fmax, which nnAudio itself ignores
earlydownsample: false
pad_mode: constant
verbose: false
