"""Feature files and the settings that they carry."""
