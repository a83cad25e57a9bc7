"""The judge: a language model that compares a submitted report with its reference, for the GREEN score."""
