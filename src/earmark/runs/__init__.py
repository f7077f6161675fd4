"""From settings to a finished run: checking them, the automatic choices, the folder, loggers and sweeps."""
