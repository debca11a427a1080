site_name: relay_actors
site_description: Durable agents, typed calls and stateful actors on Redis Streams
theme:
  name: material
  font: false # or every page would fetch fonts from another site
  features: [navigation.tabs, navigation.footer, content.code.copy, search.highlight]
plugins: [search]
hooks: [scripts/mkdocs_hooks.py]
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: README.md
  - Start:
      - start/tutorial.md
      - start/concepts.md
      - start/orchestrating.md
      - Comparison: start/comparison.md
      - start/arq.md
  - Build:
      - build/actions.md
      - build/agents.md
      - build/replay.md
      - build/deploying-changes.md
      - build/actors.md
      - build/listeners.md
      - build/messaging.md
      - build/tenants.md
      - build/limits.md
      - build/control.md
      - build/fan-out.md
      - build/schedules.md
      - build/payloads.md
      - build/blocking.md
      - build/testing.md
  - Models:
      - models/frameworks.md
      - models/model-agents.md
      - models/budgets.md
      - models/harness.md
      - models/harness-tools.md
      - models/harness-adapters.md
      - models/harness-parser.md
      - models/cli-agents.md
  - Interfaces:
      - interfaces/gateway.md
      - interfaces/ag-ui.md
      - interfaces/console.md
      - interfaces/mcp.md
      - interfaces/json-lines.md
      - interfaces/files.md
  - Run:
      - run/redis.md
      - run/workers.md
      - run/deploying.md
      - run/production.md
      - run/sizing.md
      - run/archive.md
      - run/security.md
      - run/monitoring.md
      - run/operating.md
      - run/upgrading.md
  - Reference:
      - reference/cli.md
      - Commands: reference/commands.md
      - reference/settings.md
      - reference/guarantees.md
      - reference/events.md
      - reference/storage.md
      - Core API: reference/api.md
      - Other packages: reference/api-extras.md
      - reference/benchmarks.md
  - Contributing:
      - contributing/architecture.md
      - contributing/tests.md
