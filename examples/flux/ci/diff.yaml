# Copy this to .github/workflows/, and add a step that installs devloop.
name: diff
on: pull_request
permissions:
  contents: read
jobs:
  diff:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Show what changes in staging
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        # Exit status 1 only means that there are changes.
        run: devloop diff --base "$BASE" -p staging -o markdown >> "$GITHUB_STEP_SUMMARY" || [ $? -eq 1 ]
