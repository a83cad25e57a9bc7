"""Read the tables and the lists of cases that all types of detection task use."""
