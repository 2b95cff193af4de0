"""``python -m streamsig``."""

from streamsig.cli import main

if __name__ == "__main__":
    main()
