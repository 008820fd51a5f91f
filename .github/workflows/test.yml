name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ubuntu:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: make deps
      - run: make -j4 all test-tools
      - name: The package works under Ubuntu's restriction on user namespaces
        run: |
          make deb
          sudo apt-get install -y ./build/projbox_*.deb
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=1
          /usr/bin/projbox doctor
      - name: Let the test harness make namespaces of its own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
      - run: make test-standin
      - run: make test-install
      - run: make test-libgit2
      - run: make -j4 fuzz-quick
      - run: make cross-macos

  macos:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: It builds with Homebrew's libraries alone
        run: |
          sh scripts/deps.sh build
          make -j3
      - name: The demo
        run: make demo
      - name: Each promise holds under the real Seatbelt
        if: ${{ !cancelled() }}
        run: build/projbox doctor
      - uses: mamba-org/setup-micromamba@v2
        if: ${{ !cancelled() }}
      - name: What the tests need
        if: ${{ !cancelled() }}
        run: |
          make deps
          make -j3 test-tools
      - name: Unit tests, and the suites that need only the loopback
        if: ${{ !cancelled() }}
        run: make test
      - name: A day's git work, through the shim
        if: ${{ !cancelled() }}
        env:
          PROJBOX_DISPOSABLE_MACHINE: "yes"
        run: tests/run tests/e2e/macos-git.bats
      - name: Real agents edit and commit
        if: ${{ !cancelled() }}
        env:
          PROJBOX_DISPOSABLE_MACHINE: "yes"
        run: tests/run tests/e2e/agents.bats
      - name: Undo brings work back
        if: ${{ !cancelled() }}
        run: tests/run tests/e2e/undo.bats tests/e2e/undo-save.bats
      - name: git borrows the user's ssh
        if: ${{ !cancelled() }}
        env:
          PROJBOX_DISPOSABLE_MACHINE: "yes"
        run: tests/run tests/e2e/lend-ssh.bats
      # These were written on Linux. Make the step required once it has passed on a Mac.
      - name: Every suite, on the test network
        if: ${{ !cancelled() }}
        continue-on-error: true
        env:
          PROJBOX_DISPOSABLE_MACHINE: "yes"
        run: make test-e2e
      - name: It works when installed from a clone and from the tarball
        if: ${{ !cancelled() }}
        env:
          PROJBOX_DISPOSABLE_MACHINE: "yes"
        run: make test-install
      - name: It works when installed from the formula
        if: ${{ !cancelled() }}
        run: |
          make formula
          brew tap-new --no-git local/projbox
          cp build/projbox.rb "$(brew --repository local/projbox)/Formula/"
          brew install local/projbox/projbox
          brew test local/projbox/projbox
          "$(brew --prefix)/bin/projbox" doctor
