"""What the `agent` and `collector` command lines have in common."""
