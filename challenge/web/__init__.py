"""The site's HTML pages and the forms on them."""
