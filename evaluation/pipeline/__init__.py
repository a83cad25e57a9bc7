"""The steps of scoring: read the ground truth and settings, check a submission, score it, and average."""
