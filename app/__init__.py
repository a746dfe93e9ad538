"""The genorisk service and command line."""
