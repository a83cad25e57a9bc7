"""The middleware, template filters and view helpers that all pages share."""
