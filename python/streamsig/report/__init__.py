"""Whether two classes of streams differ, and in which terms, as a summary and as one HTML page."""

from streamsig._stored.state import publish
from streamsig.report._comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
publish(globals())
