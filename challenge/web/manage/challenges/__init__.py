"""The organizers' pages about a challenge as a whole: creating, editing, publishing and exporting it."""
