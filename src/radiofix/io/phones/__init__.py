"""Phones' recordings of radio and motion."""
