name: Set up
description: Python, and on Linux the system libraries that Qt needs
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - if: runner.os == 'Linux'
      shell: bash
      run: |
        sudo apt-get update
        python -c 'import run; print(*run.QT_LIBRARIES.values())' | xargs sudo apt-get install -y
