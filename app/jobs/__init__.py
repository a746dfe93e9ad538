"""Tasks that are queued, run in a child process and kept with their results."""
