# Events match by onset alone. `official` is the protocol's own value: see docs/metrics.md.
protocol: dcase2016
collar: official  # seconds
offset_share: official  # of the reference event's length; null ignores offsets
segment: official  # seconds
metric: segment_er  # what tuning and sweeps optimise
