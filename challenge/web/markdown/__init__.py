"""Render the Markdown of organizers' texts and of forum posts, with its formulas and pictures."""
