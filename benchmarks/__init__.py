"""Speed as ratios to a peer in the same run. `python -m benchmarks --help` lists the parts."""
