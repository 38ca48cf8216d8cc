"""From the text of a hypothesis to its estimate and Bayes factor."""
