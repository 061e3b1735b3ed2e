import sys

from nodelight.cli import main

sys.exit(main())
