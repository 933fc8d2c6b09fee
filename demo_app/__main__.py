import sys

from demo_app.start import main

sys.exit(main())
