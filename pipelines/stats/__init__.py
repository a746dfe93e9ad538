"""Statistical genetics, one method family per module."""
