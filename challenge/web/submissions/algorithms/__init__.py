"""The pages that only algorithm submissions have: their runs, their weights, and sending an image again."""
