"""The frozen encoders: what they are, how they run, and the store of their features."""
