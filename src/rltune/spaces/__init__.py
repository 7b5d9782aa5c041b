"""How an environment's observations and actions map to the arrays that networks use."""
