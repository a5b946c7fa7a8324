"""The attacker."""
