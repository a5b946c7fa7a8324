from blackrange_attacker.attacks.definition import Attack

ATTACKS: tuple[Attack, ...] = ()
