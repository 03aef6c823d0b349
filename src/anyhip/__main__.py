import sys

from anyhip.cli.main import main

sys.exit(main())
