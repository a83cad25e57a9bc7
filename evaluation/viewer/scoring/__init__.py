"""The building blocks that the viewer tasks use to compare a submission with the ground truth."""
