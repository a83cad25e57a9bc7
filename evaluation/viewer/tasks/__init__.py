"""The twenty viewer tasks. Each module has one task's instruction, answer, ground truth and scoring."""
