"""Simulate CT, PET and ultrasound scans of synthetic patients."""
