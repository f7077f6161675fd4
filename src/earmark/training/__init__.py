"""The LightningModules, their callbacks, runs and sweeps."""
