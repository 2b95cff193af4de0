"""The calls into the engine, and the one value that holds their settings."""
