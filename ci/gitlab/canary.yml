# Include this file, and extend .egress-canary with the variables that docs/ci.md lists.
# To test another fence than egress, set GATE_RUNNER and GATE_RUNNER_FILES, which the gate reads.
# GitLab's runner must allow user and network namespaces: use a privileged one.
.egress-canary:
  image: debian:12
  variables:
    GATE_OUT: canary-report
  before_script:
    - command -v git >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git; }
  script:
    - source=$(mktemp -d)
    - git -C "$source" init --quiet
    - git -C "$source" fetch --quiet --depth 1 -- "${EGRESS_CANARY_URL:?set it to the repository of egress-canary}" "${EGRESS_CANARY_COMMIT:?set it to the commit to use}"
    - git -C "$source" checkout --quiet FETCH_HEAD
    - '"$source/ci/gate" "$GATE_IMAGE" "$GATE_POLICY" "$GATE_OUT"'
  artifacts:
    when: always
    paths:
      - $GATE_OUT/report.*
      - $GATE_OUT/capture.pcap
    reports:
      junit: $GATE_OUT/report.junit.xml
