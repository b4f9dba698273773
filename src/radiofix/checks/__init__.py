"""What is wrong with a site, or with the anchors behind some readings."""
