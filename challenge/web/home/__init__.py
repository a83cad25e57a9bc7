"""The pages that span challenges: the list of challenges, and each user's own page."""
