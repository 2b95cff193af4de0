"""Files in, features out, in bounded memory."""

from streamsig._extras import needs

with needs("cli"):
    from streamsig.files._rows import read_table

__all__ = ["read_table"]
