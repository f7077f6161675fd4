# Events match by onset and offset. `official` is the protocol's own value: see docs/metrics.md.
protocol: dcase2019
collar: official  # seconds
offset_share: official  # of the reference event's length; null ignores offsets
segment: official  # seconds
metric: event_f1_macro  # what tuning and sweeps optimise
