"""`make demo`: the real node on a synthetic drive, or on frames of your own."""
