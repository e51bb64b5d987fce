"""`gcn-pg`, `mlp-pg` and `cnn-pg`: blocks and power levels from positions, learnt by REINFORCE."""
