site_name: interlocus
site_dir: build/site
use_directory_urls: false
theme:
  font: false
  features: [navigation.sections, content.code.copy]
nav:
  - index.md
  - Guides:
      - A first study: walk-through.md
      - A case-control study: tutorial.md
      - Reading the results: verdicts.md
      - A biobank and its consortium: consortium.md
      - A cross: crosses.md
      - A trial, or an exposure: trials.md
      - A gene network: network-guide.md
      - A panel of SNPs: selection.md
      - switching.md
  - Reference:
      - commands.md
      - formats.md
      - chromosomes.md
      - traits.md
      - genes.md
      - replication.md
      - priors.md
      - simulation.md
      - clusters.md
      - gpu.md
      - columns.md
      - api.md
      - glossary.md
      - data.md
  - Methods:
      - null-model.md
      - checks.md
      - correction.md
      - larger-sets.md
      - hubs.md
      - methods.md
      - networks.md
      - calibration.md
      - performance.md
      - papers.md
      - references.md
      - architecture.md
