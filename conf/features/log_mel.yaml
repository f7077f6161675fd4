# The 2019 paper's: a Hann window of 1024 samples every 500.
kind: log_mel
sample_rate: 32000
window: 0.032  # seconds
hop: 0.015625
bands: 64
low: 50  # Hz
high: 14000
spacing: mel  # or log, which gives every octave as many bands
floor: -100  # dB
