"""Tables, plots and text for people to read."""
