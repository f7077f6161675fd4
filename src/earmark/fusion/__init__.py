"""The search for a fusion's members and weights."""
