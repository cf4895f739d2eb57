"""The model, its protocols and its graph algorithms. Nothing here has an effect."""
