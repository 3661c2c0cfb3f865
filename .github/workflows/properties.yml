# The other workflow runs each property test on the same few cases. This one draws many new ones.
name: Properties
on:
  schedule:
    - cron: "23 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  unseeded:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install -e '.[dev]'
      - run: python -m pytest -n auto -m hypothesis --hypothesis-profile unseeded
