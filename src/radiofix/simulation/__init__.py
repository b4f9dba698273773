"""Seeded sites, people and radio traffic, with the truth to score a tracker against."""
