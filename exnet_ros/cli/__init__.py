"""The `exnet` command, one module a subcommand."""
