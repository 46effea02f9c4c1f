"""Simulated case-control studies with a known answer."""
