"""Load and validate the ground truth of the DICOM viewer tasks, and check that teams cannot guess the random
seed that generated it.
"""
