"""Text for a paper."""
