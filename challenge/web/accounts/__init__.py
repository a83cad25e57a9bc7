"""A user's account page, and the site's additions to django-allauth's login, sign-up and second factor."""
