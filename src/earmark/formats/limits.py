"""Sizes well above real use. Anything past them is damaged or absurd, and is refused before it is read."""

SAMPLE_RATES = (100, 2_000_000)
RECORDING_HOURS = 1_000
RECORDING_SECONDS = RECORDING_HOURS * 3600
LABEL_FILE_BYTES = 500_000_000
SCORE_FILE_BYTES = 4_000_000_000
CLASSES = 20_000
