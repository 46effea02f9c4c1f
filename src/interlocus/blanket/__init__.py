"""Markov blankets of status."""
