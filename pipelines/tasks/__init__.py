"""One request model per kind of job, shared by REST, the command line and Python."""
