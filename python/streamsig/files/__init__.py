"""Files in, features out, in bounded memory."""

from streamsig._stored.state import publish
from streamsig._utils.extras import needs

with needs("cli"):
    from streamsig.files._features import Summary, write_features
    from streamsig.files._read.rows import read_table
    from streamsig.files._write.metadata import read_settings

__all__ = ["Summary", "read_settings", "read_table", "write_features"]
publish(globals())
