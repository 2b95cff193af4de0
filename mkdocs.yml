site_name: streamsig
site_description: Path signatures for data streams
use_directory_urls: false # so that site/index.html works without a server
exclude_docs: "*.py"

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
extra_css: [style.css]

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Types are in the signatures, and one entry may name several parameters.
            docstring_options: { warn_missing_types: false }
            extensions: [docs/reference/grouped_parameters.py]
            filters: ["!^_"]
            members_order: __all__
            merge_init_into_class: true
            heading_level: 3
            line_length: 80
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - installing.md
      - introduction.md
      - migrating.md
  - Features:
      - signatures.md
      - embeddings.md
      - algebra.md
      - gradients.md
      - rust.md
  - Data:
      - streams.md
      - feature-sets.md
      - files.md
      - dask.md
      - order-book-streams.md
  - Models:
      - learning.md
      - regression.md
      - kernels.md
      - order-books.md
  - API reference:
      - reference/core.md
      - reference/frameworks.md
      - reference/data.md
      - reference/models.md
  - Background:
      - conventions.md
      - benchmarks.md
      - architecture.md
