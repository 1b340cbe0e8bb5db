"""`python -m ivlib` is the `ivlib` command."""

from ivlib.views.cli import main

main()
