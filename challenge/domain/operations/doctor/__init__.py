"""The checks of `medalist doctor`. None changes the site."""
