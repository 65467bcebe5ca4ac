#!/usr/bin/env python3
"""A drop-in for MXNet's im2rec.py: the same as `gluon-records im2rec`."""

import sys

from gluon_records.cli import main

if __name__ == "__main__":
    sys.exit(main(["im2rec", *sys.argv[1:]]))
