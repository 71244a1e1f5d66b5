"""The `outlive` command."""
