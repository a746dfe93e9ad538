"""The `genorisk` command."""
