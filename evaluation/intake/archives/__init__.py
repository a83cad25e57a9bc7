"""Readers for zip and tar archives, which enforce an upload's limits while they unpack it."""
