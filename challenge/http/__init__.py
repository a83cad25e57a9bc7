"""The HTTP handling that the pages and the API share: limits, downloads and error responses."""
