"""The `berm` command. It is a package of its own so that its help can answer without importing the library."""
