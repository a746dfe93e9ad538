"""Scoring cohorts that were genotyped elsewhere."""
