"""Association rules, from the closed itemsets alone."""
