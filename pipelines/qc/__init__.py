"""Label-free sample checks and relatedness, run before any split."""
