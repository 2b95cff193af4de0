"""Level-one order books as streams, and simulated ones to try things on."""

from streamsig.market._books import order_book_streams
from streamsig.market._simulate import simulate_orders, simulate_quotes

__all__ = ["order_book_streams", "simulate_orders", "simulate_quotes"]
