"""MQTT: readings in, Home Assistant entities out."""
