"""Someone's own HTTP classifier as the victim. docs/own-api.md is the manual."""
