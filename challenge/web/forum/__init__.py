"""The pages of a challenge's forum and announcements, and of private messages about a submission."""
