"""The parts of a sample. Each field knows how to follow the image's steps, and how to collate."""
