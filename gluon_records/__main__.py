"""python -m gluon_records is the gluon-records command."""

import sys

from .cli import main

sys.exit(main())
