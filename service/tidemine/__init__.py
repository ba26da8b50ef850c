"""Exact frequent itemsets and association rules over a sliding window."""
