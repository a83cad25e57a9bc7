"""The organizers' pages for running one phase: its ground truth, ranking scheme, ratings and reveal."""
