"""The attacks, by family. They do no I/O: see `protocol`."""
