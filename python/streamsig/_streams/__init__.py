"""`Streams`, its readers, and the one matching of channels by name."""

# Pickles of release 0.1 look for it here.
from streamsig._streams.container import Streams as Streams
