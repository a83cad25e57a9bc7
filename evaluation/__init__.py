"""The scoring library: files in, Result out. It needs no site, database or broker."""
