"""Drawing from a density, and choosing how."""
