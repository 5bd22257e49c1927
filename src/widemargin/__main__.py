"""``python -m widemargin``: the same as the ``widemargin`` command."""

from widemargin._cli.app import main

if __name__ == "__main__":
    main()
