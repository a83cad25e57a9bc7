"""The forum of a challenge, its announcements, and private messages to its organizers."""
