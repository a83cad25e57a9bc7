"""The pages on which participants accept an agreement and answer the questions of registration."""
