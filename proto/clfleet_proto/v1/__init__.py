"""Version 1 of the protocol. proto/generate.sh writes the stubs."""
