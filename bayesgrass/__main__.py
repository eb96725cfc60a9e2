"""``python -m bayesgrass`` is the ``bayesgrass`` command."""

from .cli import main

if __name__ == "__main__":
    main()
