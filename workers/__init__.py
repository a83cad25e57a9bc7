"""The worker processes, which take jobs from the database and run verifiers on them."""
