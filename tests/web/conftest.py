from tests.kafka.conftest import address, broker, rig

__all__ = ["address", "broker", "rig"]
