"""Audio, label and score files."""
