"""The work `detection`. Each `on_*` module is imported only in its own environment."""
