"""`blackrange demo`: a victim of its own, real photographs, and pictures to look at."""
