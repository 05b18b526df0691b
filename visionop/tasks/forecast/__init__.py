"""Predicting the next frames of a movie of fields."""
