"""Files and other libraries' frames as pandas frames."""
