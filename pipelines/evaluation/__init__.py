"""Metrics and curves, derived from per-sample predictions."""
