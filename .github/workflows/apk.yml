name: APK

on:
  workflow_dispatch:
  push:
    tags: ["v*"]
  pull_request:
    paths: [demo_app/buildozer.spec, .github/workflows/apk.yml]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04  # It comes with rustup, which cryptography's recipe needs.
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the build tools
        run: |
          sudo apt-get update
          sudo apt-get install -y autoconf automake autopoint cmake gettext libffi-dev \
            libltdl-dev libssl-dev libtool pkg-config unzip zip zlib1g-dev
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install buildozer==1.6.0 setuptools
      - name: Keep Android's SDK and NDK
        uses: actions/cache@v4
        with:
          path: ~/.buildozer
          key: buildozer-${{ hashFiles('demo_app/buildozer.spec') }}
      - name: Build
        working-directory: demo_app
        env:
          APP_ANDROID_ACCEPT_SDK_LICENSE: "True"
        run: |
          # shellcheck source=/dev/null
          source "$RUNNER_TEMP/venv/bin/activate"
          buildozer android debug
      - uses: actions/upload-artifact@v4
        with:
          name: hushcount-demo
          path: demo_app/bin/*.apk
          if-no-files-found: error
