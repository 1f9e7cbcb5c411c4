# Copy this to .github/workflows/, and set the two variables that say where egress-canary is.
name: Egress canary

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: '17 5 * * 1' # so that an acceptance which expires is noticed

permissions:
  contents: read

jobs:
  canary:
    runs-on: ubuntu-24.04
    permissions:
      actions: read # which the upload of SARIF needs in a private repository
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag app:ci . && docker save --output app.tar app:ci
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.EGRESS_CANARY_REPOSITORY }}
          ref: ${{ vars.EGRESS_CANARY_COMMIT }}
          path: .egress-canary
          persist-credentials: false
      - uses: ./.egress-canary/ci/github
        with:
          image: docker-archive:app.tar
          policy: policy.yaml
          # Only what has been merged is signed.
          key: ${{ github.ref == 'refs/heads/main' && secrets.CANARY_SIGNING_KEY || '' }}
      - name: Show the findings on the policy's lines
        if: ${{ !cancelled() && hashFiles('canary-report/report.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: canary-report/report.sarif
