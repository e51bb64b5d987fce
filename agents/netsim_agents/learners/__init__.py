"""Learners, and the controllers that they train."""
