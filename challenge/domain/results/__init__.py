"""Store a Result in sections, so that a page or a job reads only as much of it as it needs."""
