"""Indoor positions from WiFi and Bluetooth signal strengths."""
