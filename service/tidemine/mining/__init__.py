"""Engines and rules: arrays in and out, with no Kafka, JSON, clock or metrics."""
