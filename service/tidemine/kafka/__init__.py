"""The only importer of the Kafka client: source, sink, state and ownership."""
