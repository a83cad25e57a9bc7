"""What admins do to keep a site healthy: backups, cleaning, and checks of its data and hosts."""
