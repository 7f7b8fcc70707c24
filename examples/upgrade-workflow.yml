# Save as .github/workflows/upgrade.yml, and put the address that you install agentform from in place of YOUR-ORG.
# It is in two jobs because `upgrade` runs the servers' new code, which must not get a token that can write.
name: Upgrade pins
on:
  schedule: [{cron: "17 6 * * 1"}]
  workflow_dispatch:
permissions: {}

jobs:
  upgrade:
    runs-on: ubuntu-latest
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: pipx install uv && pipx install git+https://github.com/YOUR-ORG/agentform
      # A pin that cannot move is named in the report, and does not hold back the others.
      - run: agentform upgrade --yes --format markdown > report.md || test -s report.md
      - uses: actions/upload-artifact@v4
        with: {name: upgrade, path: "agentform.yaml\nagentform.lock\nreport.md"}

  propose:
    needs: upgrade
    runs-on: ubuntu-latest
    permissions: {contents: write, pull-requests: write}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: upgrade, path: "${{ runner.temp }}"}
      - env: {GH_TOKEN: "${{ github.token }}"}
        run: |
          for name in agentform.yaml agentform.lock; do
            if [ -f "$RUNNER_TEMP/$name" ]; then cp "$RUNNER_TEMP/$name" . && git add "$name"; fi
          done
          if git diff --cached --quiet; then exit 0; fi
          git switch -c "agentform/upgrade-$GITHUB_RUN_ID"
          git -c user.name=agentform -c user.email=agentform@example.invalid commit -m "Upgrade the agents' pins"
          git push origin HEAD
          gh pr create --title "Upgrade the agents' pins" --body-file "$RUNNER_TEMP/report.md"
