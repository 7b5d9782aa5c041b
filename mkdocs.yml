site_name: rltune
hooks: [tools/manual.py]
strict: true
use_directory_urls: false
validation: {anchors: warn, omitted_files: warn}
theme: {name: mkdocs, color_mode: auto, highlightjs: false}
nav:
  - Start:
      - index.md
      - tutorial.md
      - nothing-learns.md
  - How to:
      - tuning.md
      - projects.md
      - environments.md
      - rewards.md
      - judging.md
      - sharing.md
      - speed.md
      - mcp.md
      - populations.md
      - supervisor.md
      - experiments.md
      - landscapes.md
      - comparing.md
      - doodat.md
      - families.md
      - trading.md
      - clusters.md
  - Coming from:
      - zoo.md
      - gymnasium-solver.md
      - agilerl.md
      - arlbench.md
  - Reference:
      - commands.md
      - options.md
      - configuration.md
      - keys.md
      - api.md
      - algorithms.md
      - search-model.md
      - runs.md
      - architecture.md
      - benchmarks.md
      - changelog.md
