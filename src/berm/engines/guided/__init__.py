"""Models that are not Gaussian, sampled exactly with group effects proposed from a Gaussian stand-in."""
