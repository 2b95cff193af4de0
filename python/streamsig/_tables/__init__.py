"""Tables of any brand: their columns, keys and order. All of it needs the `frames` extra."""
