"""Translate a Codabench bundle (competition.yaml, version 2) into a challenge's definition."""
