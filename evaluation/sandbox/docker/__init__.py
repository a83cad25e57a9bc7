"""The engine for hosts that have Docker or Podman. It is used only if the admin names one of them."""
