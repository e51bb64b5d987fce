"""`gnn`: a graph network that allocates blocks and power levels, link by link."""
