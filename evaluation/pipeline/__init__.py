"""The steps from ground truth and settings to a Result: build the rubric, check, score and aggregate."""
