"""Cohorts and their parts. Arrays are samples by features unless stated."""
