"""The victim: classifiers behind keys, a ledger and metrics."""
