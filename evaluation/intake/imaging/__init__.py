"""Readers for photographs, DICOM files and NIfTI volumes, which refuse damaged or oversized files."""
