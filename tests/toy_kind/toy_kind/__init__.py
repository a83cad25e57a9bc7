"""Two small kinds, in a distribution of their own."""
