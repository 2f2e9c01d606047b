"""`python -m sapwood`."""

from sapwood._cli.main import main

raise SystemExit(main())
