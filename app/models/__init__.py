"""Stored models: trained here or imported."""
