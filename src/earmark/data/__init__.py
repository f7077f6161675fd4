"""From a corpus to batches of waveforms."""
