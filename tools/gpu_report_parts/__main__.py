"""The process of one part, which `runner` starts."""

from .part import main

main()
