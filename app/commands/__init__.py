"""Commands that are not jobs. Each module holds a click command of its own name."""
