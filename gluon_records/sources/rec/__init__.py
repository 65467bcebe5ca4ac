"""Sources on .rec files: their image headers, their layouts and their classes."""
