name: Fuzz

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  campaign:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      actions: read # The SARIF upload needs it in a private repository.
      contents: read
      security-events: write
    env:
      FUZZ_SECONDS: ${{ github.event_name == 'pull_request' && 60 || 3600 }}
      BASELINE: .github/jacfuzz-baseline.json
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Build
        id: build
        run: scripts/build

      - name: Restore the corpus
        uses: actions/cache/restore@v6
        with:
          path: jacfuzz-out/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-

      - name: Replay the regression cases
        run: build/jacfuzz replay corpus/cases --baseline "$BASELINE" --junit jacfuzz-out/replay.xml

      - name: Fuzz
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: |
          build/jacfuzz fuzz --time "$FUZZ_SECONDS" --jobs "$(nproc)" --baseline "$BASELINE" \
            --corpus jacfuzz-out/corpus --reports jacfuzz-out/reports \
            --junit jacfuzz-out/fuzz.xml --sarif jacfuzz-out/fuzz.sarif \
            --summary "$GITHUB_STEP_SUMMARY"

      # The step above has already failed the job for a new error.
      - name: Write the triage page
        if: ${{ !cancelled() && hashFiles('jacfuzz-out/reports/*.json') != '' }}
        run: |
          build/jacfuzz triage jacfuzz-out/reports --baseline "$BASELINE" \
            --html jacfuzz-out/findings.html || test $? -eq 1

      - name: Keep the findings
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: findings
          overwrite: true
          path: |
            jacfuzz-out/reports
            jacfuzz-out/findings.html
            jacfuzz-out/*.xml

      # An upload closes the alerts that it lacks, so only the long campaign sends one.
      - name: Send the findings to code scanning
        if: >-
          !cancelled() && github.event_name != 'pull_request'
          && hashFiles('jacfuzz-out/fuzz.sarif') != ''
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: jacfuzz-out/fuzz.sarif

      - name: Prune the corpus
        id: prune
        if: ${{ !cancelled() && github.event_name != 'pull_request' && steps.build.outcome == 'success' }}
        run: |
          build/jacfuzz merge jacfuzz-out/pruned jacfuzz-out/corpus
          rm -r jacfuzz-out/corpus
          mv jacfuzz-out/pruned jacfuzz-out/corpus

      - name: Save the corpus
        if: ${{ !cancelled() && steps.prune.outcome == 'success' }}
        uses: actions/cache/save@v6
        with:
          path: jacfuzz-out/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
