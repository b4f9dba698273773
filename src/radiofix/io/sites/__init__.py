"""The site file, and other tools' plans."""
