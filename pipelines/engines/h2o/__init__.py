"""Training on an H2O cluster."""
