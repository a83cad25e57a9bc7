"""The organizers' pages for one phase: its ground truth, ranking scheme, manual ratings and final results."""
