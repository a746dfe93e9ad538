"""The few forms in which a trained model is stored and scored."""
