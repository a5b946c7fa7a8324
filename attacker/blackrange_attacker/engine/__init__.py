"""Drives attacks: budgets, clocks, batching, and the one rule for success."""
