"""The soak: two replicas on real Kafka and real data, through crashes, freezes and restarts."""
