"""Seeded cohorts with a known answer."""
