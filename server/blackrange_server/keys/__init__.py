"""API keys: their policies, their secrets, and the commands that manage them."""
