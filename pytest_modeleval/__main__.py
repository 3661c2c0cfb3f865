from pytest_modeleval.cli import main

raise SystemExit(main())
