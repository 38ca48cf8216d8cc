"""`ModelSpec` in, `Draws` out."""
