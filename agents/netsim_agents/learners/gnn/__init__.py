"""`gnn`: a graph network that allocates subchannels and power levels, link by link."""
