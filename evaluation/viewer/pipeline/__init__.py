"""Process a whole viewer submission: sort its files by task, check them, score them and build the metrics."""
