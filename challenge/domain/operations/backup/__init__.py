"""Keeping a site for years: backups, restoring, verifying and cleaning."""
