"""The live service: readings in over HTTP and MQTT, positions out."""
