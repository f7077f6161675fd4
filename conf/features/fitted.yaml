# Log-mel bands, fitted to the audio's rate and to the events' lengths and frequencies.
defaults:
  - log_mel
  - _self_

sample_rate: auto
window: auto
hop: auto
low: auto
high: auto
spacing: auto
floor: -200
