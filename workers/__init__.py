"""The worker processes, which take jobs from the database and run them, mainly to score submissions."""
