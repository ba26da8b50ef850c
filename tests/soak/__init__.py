"""The soak: replicas on real Kafka and real data, through crashes, freezes and restarts."""
