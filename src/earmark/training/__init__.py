"""The LightningModules and their callbacks."""
