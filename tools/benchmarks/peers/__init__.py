"""Each loader's way of doing a recipe. A module is imported only in its own environment."""
