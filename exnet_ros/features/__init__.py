"""Features: a vector for every candidate window."""
