"""Rate limits, quotas and counts, kept in Redis."""
