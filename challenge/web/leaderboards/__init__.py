"""The pages and downloads that show, analyse and export leaderboards."""
