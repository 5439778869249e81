# Save as .github/workflows/schedules.yml. The runner must be able to reach the daemon's internal plane.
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
    env:
      MEERKAT_URL: ${{ vars.MEERKAT_URL }}
      MEERKAT_TOKEN: ${{ secrets.MEERKAT_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - name: install
        env:
          SOURCE: ${{ vars.MEERKATCTL_SOURCE }} # a wheel's URL, or git+https://...
        run: pipx install "$SOURCE"
      - name: diff
        if: github.event_name == 'pull_request'
        # Exit code 3 only says that something would change.
        run: meerkatctl diff -f schedules --prune -o markdown >> "$GITHUB_STEP_SUMMARY" || test $? -eq 3
      - name: apply
        if: github.event_name == 'push'
        run: meerkatctl apply -f schedules --prune --max-delete 10
