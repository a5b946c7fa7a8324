"""Talking to the victim: the connection, the keys and the referee."""
