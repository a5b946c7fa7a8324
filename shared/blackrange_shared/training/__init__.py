"""Training small classifiers: victims, surrogates and copies alike.

`recipe`, `examples` and `cache` load no torch.
"""
