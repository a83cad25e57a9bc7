"""Simulate radiographs and mammograms by adding up 2D shadows."""
