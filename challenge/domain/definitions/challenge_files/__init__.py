"""A challenge as a folder with a challenge.yaml. Only `importing` and `exporting` need Django."""
