"""Recordings with their labels, and the folder layouts that hold them."""
