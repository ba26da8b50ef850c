"""Closed itemsets as concepts: their order, and how more transactions would change them."""
