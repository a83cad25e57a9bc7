"""The participant's commands. They talk to a site over HTTP, and need no Django."""
