"""What is to be packed, read from a folder, a .lst, a CSV or a .jsonl."""
