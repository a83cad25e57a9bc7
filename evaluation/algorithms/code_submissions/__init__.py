"""Submissions that are zips of code, which the organizers' ingestion program runs, as on Codabench.

The hidden inputs hold the folders `ingestion_program` and `input_data`. There is one run on all of them, and
there are no public examples. What the run writes is the submission that the scoring program gets.
"""
