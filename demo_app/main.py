"""Where Android starts the app."""

import os
import sys
from types import ModuleType

if __name__ == "__main__":
    # Buildozer packs what is in this folder, and the folder loses its name.
    package = sys.modules["demo_app"] = ModuleType("demo_app")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]

    from demo_app.start import main

    sys.exit(main())
