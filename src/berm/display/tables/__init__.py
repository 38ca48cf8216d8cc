"""Results that print as tables."""
