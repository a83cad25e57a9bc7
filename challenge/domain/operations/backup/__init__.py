"""Back a site up into a folder, and restore a site from that folder."""
