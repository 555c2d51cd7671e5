"""The feature network and its training: the only code that imports torch."""
