"""Simulate CT, PET and ultrasound scans of the phantoms."""
