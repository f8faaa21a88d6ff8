"""The answers to `collector query`, the same through the daemon and without it."""
