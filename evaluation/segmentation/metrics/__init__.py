"""Dice and normalized surface distance (NSD) between two label maps."""
