site_name: musicality
theme:
  name: readthedocs
  highlightjs: false

nav:
  - Home: README.md
  - Guides:
      - DJs: guides/dj.md
      - Producers and video editors: guides/producer.md
      - Dance teachers: guides/dance-teacher.md
      - Python and libraries of songs: guides/python.md
      - Apps and games: guides/app-developer.md
      - Researchers: guides/researcher.md
      - A live rig: guides/live.md
      - Correcting beats in the editor: editor.md
      - Fine-tuning: guides/fine-tuning.md
  - Reference:
      - Commands and options: reference/commands.md
      - Python API: reference/api.md
      - Results, hints and audio: reference/tracking.md
      - Library runs: reference/library.md
      - Formats: reference/formats.md
      - DJ programs: reference/dj.md
      - Tempo maps and markers: reference/daws.md
      - Practice tracks, takes and loops: reference/playback.md
      - Live tracking: reference/live.md
      - JavaScript and the practice page: reference/web.md
      - Evaluation: reference/evaluation.md
      - Metrics: reference/metrics.md
      - Datasets: reference/datasets.md
      - Rendering a corpus: reference/corpus.md
      - Training: reference/training.md
      - The model file: reference/model-file.md
      - Limits: reference/limits.md
  - Measurements:
      - Accuracy: accuracy.md
      - Speed: speed.md
      - Model card: model-card.md
  - Design:
      - Overview: design/index.md
      - The decoder: design/decoder.md
  - Changelog: CHANGELOG.md
  - Contributing: CONTRIBUTING.md

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: |
  /hooks.py
  __pycache__/
hooks: [docs/hooks.py]
markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            extensions: [docs/hooks.py]
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
