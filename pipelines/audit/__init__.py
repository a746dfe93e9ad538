"""Checks of whether a recipe's figures can be believed. Only here is the leaky order run."""
