"""`blackrange demo`: a victim of its own, real photographs, and a report to look at."""
