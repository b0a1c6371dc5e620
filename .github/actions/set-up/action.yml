name: Set up
description: Python, and on Linux the system libraries that Qt needs and the solver that the tests of exported decks use
inputs:
  python:
    description: Its version. A container brings its own.
    default: "3.11"
runs:
  using: composite
  steps:
    - if: ${{ !job.container.id }}
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python }}
    - if: runner.os == 'Linux'
      shell: bash
      env:
        SUDO: ${{ !job.container.id && 'sudo' || '' }}
      run: |
        $SUDO apt-get update
        python -c 'import run; print(*run.QT_LIBRARIES.values())' | xargs $SUDO apt-get install -y
    - if: runner.os == 'Linux' && !job.container.id
      shell: bash
      run: sudo apt-get install -y --no-install-recommends calculix-ccx
