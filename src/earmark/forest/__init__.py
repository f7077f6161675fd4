"""CaR-Forest: decision forests that vote for onsets and offsets."""
