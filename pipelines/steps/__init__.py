"""Fitted steps: they see training rows only and narrow what the learners get."""
