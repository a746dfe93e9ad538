"""The genorisk library: cohorts in, honest disease-risk models out."""
