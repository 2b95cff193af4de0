"""Arrays, checks and other small tools that know nothing of streams."""
