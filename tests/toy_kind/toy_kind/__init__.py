"""Small task kinds for tests, in a distribution of their own."""
