"""Pick each run's predictions from its outputs, and store them as one submission."""
