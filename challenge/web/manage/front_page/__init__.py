"""The pages on which organizers edit a challenge's front page and its pictures."""
