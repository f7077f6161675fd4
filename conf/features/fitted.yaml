# Log-mel bands, fitted to the audio's rate and the events' lengths.
defaults:
  - log_mel
  - _self_

sample_rate: auto
window: auto
hop: auto
low: auto
high: auto
floor: -200
