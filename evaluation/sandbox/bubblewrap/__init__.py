"""The default engine, which runs an unpacked image with bubblewrap and needs no daemon."""
