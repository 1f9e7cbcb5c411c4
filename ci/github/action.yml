name: Egress canary
description: Attacks an image's network confinement from inside, and fails unless the policy holds.

inputs:
  image:
    description: The image to test, as name:tag or a skopeo source such as docker-archive:FILE.
    required: true
  policy:
    description: The policy file, relative to the workspace.
    required: true
  runner:
    description: A program that starts a command inside your own fence. With none, egress is tested.
    default: ''
  runner-files:
    description: The files that configure that fence, one to a line. The report binds their digests.
    default: ''
  key:
    description: The text of a private key from `canary keygen`. With none, the report is not signed.
    default: ''
  out:
    description: The folder for the report.
    default: canary-report
  artifact:
    description: The name under which the report is kept. Each job of a matrix needs its own.
    default: canary-report

runs:
  using: composite
  steps:
    # Inputs reach the script as variables, so that none of them is ever read as shell.
    - name: Run the canary
      shell: bash
      env:
        GATE_IMAGE: ${{ inputs.image }}
        GATE_POLICY: ${{ inputs.policy }}
        GATE_OUT: ${{ inputs.out }}
        GATE_RUNNER: ${{ inputs.runner }}
        GATE_RUNNER_FILES: ${{ inputs.runner-files }}
        CANARY_SIGNING_KEY: ${{ inputs.key }}
      run: '"$GITHUB_ACTION_PATH/../gate" "$GATE_IMAGE" "$GATE_POLICY" "$GATE_OUT"'
    - name: Keep the report
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: |
          ${{ inputs.out }}/report.*
          ${{ inputs.out }}/capture.pcap
        if-no-files-found: ignore
