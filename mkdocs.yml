site_name: Medalist
site_description: The manual of Medalist, a platform that hosts medical-AI challenges.
strict: true

theme:
  name: material
  font: false # The manual loads nothing from other hosts, so it uses the reader's system fonts.
  icon:
    logo: material/medal-outline
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      accent: teal
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      accent: teal
      toggle: {icon: material/weather-sunny, name: Switch to light mode}

plugins:
  - search

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - Home: index.md
  - Participants:
      - Tutorial:
          - participants/index.md
      - How-to guides:
          - participants/my-page.md
          - participants/registration.md
          - participants/teams.md
          - participants/papers.md
          - participants/forum.md
          - participants/client.md
          - participants/algorithms.md
          - participants/algorithm-images.md
          - participants/viewer-agents.md
          - participants/account.md
      - Reference:
          - participants/submissions.md
          - participants/leaderboards.md
          - participants/api.md
          - participants/limits.md
  - Organizers:
      - Tutorial:
          - organizers/index.md
          - organizers/own-metric.md
      - How-to guides:
          - organizers/setup.md
          - organizers/front-page.md
          - organizers/feedback.md
          - organizers/registration.md
          - organizers/agreements.md
          - organizers/running.md
          - organizers/forum.md
          - organizers/papers.md
          - organizers/rescoring.md
          - organizers/results.md
          - organizers/algorithms.md
          - organizers/challenge-files.md
          - organizers/moving.md
          - organizers/viewer-own-studies.md
      - Reference:
          - organizers/ranking.md
          - medalist rank: organizers/rank-command.md
  - Task kinds:
      - kinds/index.md
      - kinds/scoring.md
      - kinds/segmentation.md
      - kinds/segmentation-metrics.md
      - kinds/segmentation-files.md
      - kinds/classification.md
      - kinds/detection.md
      - kinds/reconstruction.md
      - kinds/reports.md
      - kinds/vqa.md
      - kinds/synthesis.md
      - kinds/prompts.md
      - kinds/program.md
      - DICOM viewers:
          - kinds/viewer.md
          - kinds/viewer-tasks.md
          - kinds/viewer-files.md
  - Admins:
      - Tutorial:
          - admins/index.md
      - How-to guides:
          - admins/deployment.md
          - admins/sizing.md
          - admins/encoders.md
          - admins/judge.md
          - admins/algorithms.md
          - admins/admin-panel.md
          - admins/sign-in.md
          - admins/monitoring.md
          - admins/backup.md
      - Reference:
          - admins/settings.md
          - admins/command-line.md
  - Developers:
      - Tutorial:
          - developers/index.md
      - How-to guides:
          - developers/hidden-truth.md
          - developers/testing.md
      - Reference:
          - developers/verifiers.md
          - developers/architecture.md
          - developers/figures.md
          - developers/drills.md
