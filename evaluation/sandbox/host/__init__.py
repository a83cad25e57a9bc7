"""What every engine needs of the host: its settings, a cache, and processes that end with the worker."""
