"""The `collector` command. Each subcommand imports what it needs, so that it starts fast."""
