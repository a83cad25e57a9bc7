"""Read and check a site's configuration, and manage its data folder."""
