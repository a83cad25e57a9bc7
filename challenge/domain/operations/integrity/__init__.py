"""The checks of `medalist verify`, which finds damage in a site's stored files and scores."""
