"""Readers and writers of the files that geneticists use."""
