"""What Medalist adds to allauth: the gate before every page, and the adapters."""
