# As dcase2019, and adds the segments' mpAUC. `official` is the protocol's own value: see docs/metrics.md.
protocol: dcase2024
collar: official  # seconds
offset_share: official  # of the reference event's length; null ignores offsets
segment: official  # seconds
metric: mpauc  # what tuning and sweeps optimise
