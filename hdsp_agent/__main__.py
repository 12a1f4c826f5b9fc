from hdsp_agent.cli import main

raise SystemExit(main())
