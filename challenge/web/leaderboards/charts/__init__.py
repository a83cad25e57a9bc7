"""Draw a leaderboard's charts as SVG. Each chart comes with a table of its numbers."""
