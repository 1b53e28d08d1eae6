"""`python -m mlpcore` is the `mlpcore` command."""

import sys

from mlpcore.cli import main

sys.exit(main())
