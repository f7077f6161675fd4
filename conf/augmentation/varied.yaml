defaults:
  - event_mix
  - background_mix
  - warp
  - channel
  - masks
