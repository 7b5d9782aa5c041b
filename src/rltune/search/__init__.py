"""Pure search decisions: spaces, ask/tell methods and budgets."""
