"""The pages under a challenge's Manage tab, which only its organizers can open."""
