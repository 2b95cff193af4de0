"""Files in, features out, in bounded memory."""

from streamsig._extras import needs

with needs("cli"):
    from streamsig.files._features import Summary, write_features
    from streamsig.files._rows import read_table
    from streamsig.files._settings import read_settings

__all__ = ["Summary", "read_settings", "read_table", "write_features"]
