"""Stages of a job that outlive an interruption, and that idle workers take over. All of it is in the data folder."""
