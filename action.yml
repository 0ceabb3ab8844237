name: mcpverify
description: Run an mcpverify suite, show its sign-off in the job's summary, and keep the evidence.
inputs:
  suite:
    description: The suite file.
    default: suite.yaml
  out:
    description: The run's folder.
    default: mcpverify-run
  args:
    description: Further arguments of mcpverify run, one on each line.
    default: ""
  artifact:
    description: The name of the artifact with the run's folder, which holds real audit rows. Empty keeps none. In a matrix, the default ends in the job's index.
    default: mcpverify-run${{ strategy.job-total > 1 && format('-{0}', strategy.job-index) || '' }}
outputs:
  status:
    description: "The exit status: 0 pass, 1 fail, 2 a bad suite, 3 inconclusive."
    value: ${{ steps.run.outputs.status }}
runs:
  using: composite
  steps:
    # The runner's Go fetches the toolchain that go.mod names, and the job's own stays as it is.
    - shell: bash
      run: |
        command -v go >/dev/null || { echo "::error::mcpverify needs Go 1.21 or later on the PATH; add actions/setup-go before it"; exit 2; }
        export GOTOOLCHAIN=auto GOFLAGS='' GOWORK=off GOOS='' GOARCH='' CGO_ENABLED=0
        go build -C "$GITHUB_ACTION_PATH" -o "$RUNNER_TEMP/mcpverify" ./cmd/mcpverify
    - id: run
      shell: bash
      env:
        MCPVERIFY_SUITE: ${{ inputs.suite }}
        MCPVERIFY_OUT: ${{ inputs.out }}
        MCPVERIFY_ARGS: ${{ inputs.args }}
      run: |
        args=(run "$MCPVERIFY_SUITE" --out "$MCPVERIFY_OUT" --label "commit=$GITHUB_SHA")
        while IFS= read -r arg; do [ -z "$arg" ] || args+=("$arg"); done <<<"$MCPVERIFY_ARGS"
        status=0
        "$RUNNER_TEMP/mcpverify" "${args[@]}" || status=$?
        echo "status=$status" >>"$GITHUB_OUTPUT"
        # After a bad suite, whatever is in the folder is an earlier run's.
        if [ "$status" != 2 ] && [ -f "$MCPVERIFY_OUT/signoff.md" ]; then cat "$MCPVERIFY_OUT/signoff.md" >>"$GITHUB_STEP_SUMMARY"; fi
        exit "$status"
    - if: ${{ !cancelled() && inputs.artifact != '' && steps.run.outputs.status != '2' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
