"""Controllers that follow fixed rules."""
