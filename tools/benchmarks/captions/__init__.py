"""The random crop with captions, from tar shards and from a .rec."""
