"""What a victim can do about attacks. A defence is one file here, and one line in `registry.py`."""
