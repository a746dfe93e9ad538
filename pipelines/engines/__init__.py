"""Trainers. They return fitted forms and take no part in scoring."""
