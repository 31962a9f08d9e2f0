import sys

from ibgold.cli.main import main

sys.exit(main())
