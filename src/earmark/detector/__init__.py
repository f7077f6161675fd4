"""The one-file detector: audio in, events out."""
