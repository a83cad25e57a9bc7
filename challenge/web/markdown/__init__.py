"""Render the Markdown that organizers write, with its formulas and pictures."""
