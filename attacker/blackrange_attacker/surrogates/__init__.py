"""The attacker's own models: loading them, making them fast, and answering requests for them."""
