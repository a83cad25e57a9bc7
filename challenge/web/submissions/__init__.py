"""The pages for uploading a submission, reading its result and changing it."""
