"""What data owners and conferences ask of participants: a data-use agreement, names and answers."""
