"""The organizers' pages for the data-use agreement, its record, and the questions of registration."""
