"""Find the submitted images that copy a real image or repeat each other."""
