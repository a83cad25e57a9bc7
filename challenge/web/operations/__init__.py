"""The routes that serve programs instead of people: a health check, Prometheus metrics, and the command-line
client's package.
"""
