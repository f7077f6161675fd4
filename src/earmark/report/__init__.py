"""Pages and pictures that show what a detector gets right and wrong."""
