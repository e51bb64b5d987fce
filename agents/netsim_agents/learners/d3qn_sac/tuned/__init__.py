"""`preset=tuned`, the default: each head learns from its own part of the reward, with no teacher."""
