"""`blackrange defences`: what each defence costs ordinary users, beside what it costs attackers."""
