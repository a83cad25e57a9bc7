"""Read the tables of the ground truth and of submissions."""
