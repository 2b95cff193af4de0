"""Files of each format as typed rows."""
