"""Load and validate the ground truth of the viewer tasks, and check that its seed is secret."""
