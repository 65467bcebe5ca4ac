"""Pickles that each release wrote, with digests of what that release read from them.

`cases` lists what is pickled, `record` writes data/pickles, and test_pickles.py reads it.
"""
