"""Learners: they turn training rows into fitted forms."""
