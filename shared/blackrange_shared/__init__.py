"""What the victim and the attacker must agree on."""
