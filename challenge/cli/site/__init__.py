"""The commands that run and maintain a site. They load Django only when they run."""
