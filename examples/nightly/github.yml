# Copy this to .github/workflows/fakecheck.yml, and set the repository variable FAKECHECK_SOURCE to what pip is to
# install: a wheel's address, or git+URL@REVISION. LIST is your list, as `fakecheck regen --expect LIST` writes it.
# The last job opens a pull request with the pruned list. For that, turn on "Allow GitHub Actions to create and approve
# pull requests" in the repository's settings, under Actions > General > Workflow permissions.
name: fakecheck

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

env:
  TORCH: torch==2.14.1
  SUBJECT: python
  DEVICE: cpu
  LIST: fakecheck.txt

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - env:
          SOURCE: ${{ vars.FAKECHECK_SOURCE }}
        run: |
          pip install "$TORCH"
          pip wheel --no-deps --wheel-dir wheel "$SOURCE"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: wheel

  shard:
    needs: wheel
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: wheel
      - run: pip install "$TORCH" wheel/*.whl
      - env:
          PART: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: fakecheck-nightly shard nightly "$PART" --subject "$SUBJECT" --device "$DEVICE" --expect "$LIST"
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: nightly/shards

  merge:
    needs: shard
    # It names a shard that is missing.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: wheel
      - run: pip install "$TORCH" wheel/*.whl
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: nightly/shards
      - name: Fetch the last results
        uses: actions/cache/restore@v4
        with:
          path: baseline.json
          key: fakecheck-${{ env.SUBJECT }}-${{ env.DEVICE }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fakecheck-${{ env.SUBJECT }}-${{ env.DEVICE }}-
      - name: Gate
        run: fakecheck-nightly merge nightly baseline.json
      - name: Summarise
        id: summary
        if: ${{ !cancelled() && hashFiles('nightly/results.json') != '' }}
        run: |
          cat nightly/summary.md >>"$GITHUB_STEP_SUMMARY"
          cp nightly/results.json baseline.json
      - if: ${{ !cancelled() && steps.summary.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: baseline.json
          key: fakecheck-${{ env.SUBJECT }}-${{ env.DEVICE }}-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() && steps.summary.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: nightly
      - name: Propose a pruned list
        if: ${{ !cancelled() && steps.summary.outcome == 'success' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          fakecheck-nightly prune nightly "$LIST"
          fakecheck-nightly propose "$LIST" fakecheck/prune
