# Save as .github/workflows/schedules.yml. The runner must be able to reach both of the daemon's planes.
name: schedules
on:
  pull_request:
    paths: ["schedules/**"]
  push:
    branches: [main]
    paths: ["schedules/**"]
concurrency: schedules-${{ github.ref }}

jobs:
  converge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: install
        env:
          SOURCE: ${{ vars.MEERKATCTL_SOURCE }} # a wheel's URL, or git+https://...
        run: pipx install "$SOURCE"
      - name: diff
        if: github.event_name == 'pull_request'
        env:
          MEERKAT_CONSOLE_URL: ${{ vars.MEERKAT_CONSOLE_URL }}
          MEERKAT_CONSOLE_TOKEN: ${{ secrets.MEERKAT_VIEWER_TOKEN }} # it can plan, and cannot write
        # Exit code 3 only says that something would change.
        run: meerkatctl diff -f schedules --prune -o markdown >> "$GITHUB_STEP_SUMMARY" || test $? -eq 3
      - name: apply
        if: github.event_name == 'push'
        env:
          MEERKAT_URL: ${{ vars.MEERKAT_URL }}
          MEERKAT_TOKEN: ${{ secrets.MEERKAT_TOKEN }}
        run: meerkatctl apply -f schedules --prune --max-delete 10
