"""The attacker's auxiliary data, and scenarios that control its overlap with the victim's."""
