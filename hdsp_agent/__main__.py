from hdsp_agent.hosts.cli import main

raise SystemExit(main())
