"""Optimisers to compare with."""
