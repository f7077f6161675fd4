# The average always; its labels only where the device has time to spare.
defaults:
  - averaged
  - _self_

weight: auto
