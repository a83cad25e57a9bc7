"""The image browser: what it offers of a submission, and the cache of the images that it loads."""
