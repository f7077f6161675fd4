# CaR-Forest's features for real recordings (DCASE 2016 task 3).
kind: gammatone
sample_rate: 16000
window: 0.05  # seconds in a segment
hop: 0.01
bands: 64  # and as many cepstral coefficients
low: 20  # Hz
high: 8000
noise: null
