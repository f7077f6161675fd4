# nnAudio's mel bands, whose filters learn with the network. What says `auto` is chosen as for features=fitted.
_target_: nnAudio.features.MelSpectrogram
sr: auto
hop_length: auto
n_fft: auto
fmin: auto
fmax: auto
n_mels: 64
trainable_mel: true
pad_mode: constant
verbose: false
