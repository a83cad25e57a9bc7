"""The routes that serve programs instead of people: the health check, monitoring and the client's wheel."""
