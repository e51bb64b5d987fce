"""`neural-planner`: a learned flight, with the surface and radio in closed form or close to it."""
