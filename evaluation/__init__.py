"""The scoring library, which turns ground truth and a submission into a Result without a site or database."""
