"""Where samples come from. A source has a length, and gives a column for each of its fields."""
