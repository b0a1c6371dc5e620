name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  PYTHONUTF8: "1"
  # No runner has a graphics card, although the Macs report one.
  FIBERSTUDIO_DEVICE: cpu

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
      - run: python run.py test

  newest-libraries:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up
        with:
          python: "3.14"
      - run: python -m pip install -e ".[dev]"
      - run: python -m pytest

  installer:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest }
          - { os: windows-latest, variant: --cuda }
          - { os: macos-latest }
          # The archive runs on the C library of Debian 12 and any newer one, whichever system the runner has.
          - { os: ubuntu-latest, image: "python:3.11-bookworm" }
          - { os: ubuntu-latest, image: "python:3.11-bookworm", variant: --cuda }
    runs-on: ${{ matrix.os }}
    container:
      image: ${{ matrix.image }}
      volumes:
        - /usr/local/lib/android:/unneeded/android
        - /usr/share/dotnet:/unneeded/dotnet
    timeout-minutes: 120
    env:
      VARIANT: ${{ matrix.variant }}
      CAN_SIGN: ${{ secrets.MACOS_CERTIFICATE != '' }}
      CAN_NOTARISE: ${{ secrets.APPLE_PASSWORD != '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/set-up

      - name: The tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(python -c 'import fiberstudio; print(fiberstudio.__version__)')"

      - name: Install NSIS
        if: runner.os == 'Windows'
        run: |
          choco install nsis --yes --no-progress
          echo 'C:\Program Files (x86)\NSIS' >> "$GITHUB_PATH"

      - name: Make room, and install the desktop's tools
        if: runner.os == 'Linux'
        run: |
          rm -rf /unneeded/*/*
          apt-get install -y desktop-file-utils shared-mime-info zstd

      - name: Unlock the signing certificate
        if: runner.os == 'macOS' && env.CAN_SIGN == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
        run: |
          base64 --decode <<< "$CERTIFICATE" > "$RUNNER_TEMP/certificate.p12"
          security create-keychain -p "$PASSWORD" release.keychain
          security default-keychain -s release.keychain
          security set-keychain-settings release.keychain
          security unlock-keychain -p "$PASSWORD" release.keychain
          security import "$RUNNER_TEMP/certificate.p12" -k release.keychain -P "$PASSWORD" -T /usr/bin/codesign
          security set-key-partition-list -S apple-tool:,apple: -s -k "$PASSWORD" release.keychain > /dev/null
          echo "MACOS_SIGNING_IDENTITY=Developer ID Application" >> "$GITHUB_ENV"

      - name: Sign in to the notary service
        if: runner.os == 'macOS' && env.CAN_SIGN == 'true' && env.CAN_NOTARISE == 'true'
        env:
          APPLE_ID: ${{ secrets.APPLE_ID }}
          TEAM: ${{ secrets.APPLE_TEAM_ID }}
          PASSWORD: ${{ secrets.APPLE_PASSWORD }}
        run: |
          xcrun notarytool store-credentials release --apple-id "$APPLE_ID" --team-id "$TEAM" --password "$PASSWORD"
          echo "MACOS_NOTARY_PROFILE=release" >> "$GITHUB_ENV"

      - name: Build, install and self-test
        run: python packaging/build.py ${VARIANT:+"$VARIANT"}

      - name: Split what is too large for a release
        if: runner.os == 'Linux'
        run: find dist -type f -size +1900M -exec split --bytes=1900M --numeric-suffixes=1 {} {}.part \; -delete

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.os }}${{ matrix.variant }}
          path: dist/
          compression-level: 0
          if-no-files-found: error

  release:
    needs: installer
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - name: Attach the installers
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum FiberStudio-* > SHA256SUMS
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber FiberStudio-* SHA256SUMS
