"""Cohorts, converted once and never changed."""
