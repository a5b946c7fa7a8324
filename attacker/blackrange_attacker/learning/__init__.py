"""What an attacker learns once, before any image is attacked, from its data and from queries.

`plan` and `lessons` load no torch.
"""
