"""Models by name, for victims and surrogates alike. Importing these modules loads torch."""
