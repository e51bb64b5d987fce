"""`preset=paper`: Algorithm 1 as printed."""
