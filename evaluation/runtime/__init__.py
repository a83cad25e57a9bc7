"""What scoring needs from the machine: devices, models, caches, environment and safe file writes."""
