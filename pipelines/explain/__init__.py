"""Which inputs drive a model, and one person's risk."""
