name: Report on a pinned run

on:
  workflow_dispatch:
    inputs: &inputs
      evidence_commit:
        description: The full id of the commit that holds artifacts/skill-eval-cloud/run
        type: string
        required: true
      manifest_sha256:
        description: The SHA-256 of its manifest.json, as `skill-replay pack --samples` printed it
        type: string
        required: true
  workflow_call:
    inputs: *inputs
    outputs:
      artifact:
        description: The name under which the report was uploaded
        value: ${{ jobs.merge.outputs.artifact }}

permissions: {}

jobs:
  # A job and not an `if:`, since a skipped job shows as a success.
  main:
    name: Require main
    runs-on: ubuntu-26.04
    timeout-minutes: 5
    steps:
      - id: main
        name: Require main
        run: |
          if [ "$GITHUB_REF" != refs/heads/main ]; then
            echo "Dispatch this workflow from the branch main, which holds the trusted tasks." >&2
            exit 1
          fi

  shard:
    name: Shard ${{ matrix.shard }}
    needs: main
    runs-on: ubuntu-26.04
    timeout-minutes: 120
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4] # For more machines, count further and raise the total.
        total: [4]
    steps:
      - &check-out-main
        name: Check out main, which is the caller's if this workflow was called
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.sha }}
          persist-credentials: false
          fetch-depth: 0 # For the evidence commit's objects. It is never checked out.

      # `job` describes this file, where `github` describes the caller's. A runner that leaves `job` empty, as act
      # does, can serve a dispatch but not a call.
      - &check-out-the-controller
        name: Check out the controller at this workflow's own revision
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository || github.repository }}
          ref: ${{ job.workflow_sha || github.sha }}
          path: .skill-replay-controller
          persist-credentials: false

      - &install
        id: install
        name: Install the controller
        env:
          PYTHON: /usr/bin/python3
          REPOSITORY: ${{ job.workflow_repository || github.repository }}
        working-directory: .skill-replay-controller
        run: |
          if [ ! -d controller/skill_replay ]; then
            echo "This runner does not set job.workflow_sha, so the called workflow cannot find its controller." >&2
            exit 1
          fi
          # With no .git the controller records these two as its source, as it does in the action.
          echo "SKILL_REPLAY_REPOSITORY=$REPOSITORY" >>"$GITHUB_ENV"
          echo "SKILL_REPLAY_REVISION=$(git rev-parse HEAD)" >>"$GITHUB_ENV"
          rm -rf .git
          scripts/install "$RUNNER_TEMP/skill-replay" runtime

      - id: replay
        name: Replay this share
        env:
          EVIDENCE_COMMIT: ${{ inputs.evidence_commit }}
          MANIFEST_SHA256: ${{ inputs.manifest_sha256 }}
          SHARD: ${{ matrix.shard }}/${{ matrix.total }}
        run: |
          tasks=()
          if compgen -G 'tasks/*' >/dev/null; then tasks=(--tasks=tasks); fi
          .skill-replay-controller/scripts/cleared "$RUNNER_TEMP/skill-replay/bin/skill-replay" report \
            --shard="$SHARD" --git="$GITHUB_WORKSPACE" --commit="$EVIDENCE_COMMIT" --sha256="$MANIFEST_SHA256" \
            "${tasks[@]}" --output="$RUNNER_TEMP/shard"

      - name: Upload the shard, with any gaps
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard/shard-*.json
          if-no-files-found: error
          overwrite: true # So that a failed shard can be run again alone.

  merge:
    name: Merge
    needs: [main, shard]
    if: ${{ !cancelled() && needs.main.result == 'success' }}
    runs-on: ubuntu-26.04
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      artifact: ${{ steps.publish.outputs.artifact }}
    steps:
      - *check-out-main
      - *check-out-the-controller
      - *install

      - name: Download the shards
        continue-on-error: true # The merge then says which are missing, in the report.
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards

      - id: merge
        name: Merge
        env:
          EVIDENCE_COMMIT: ${{ inputs.evidence_commit }}
          MANIFEST_SHA256: ${{ inputs.manifest_sha256 }}
        run: |
          .skill-replay-controller/scripts/cleared "$RUNNER_TEMP/skill-replay/bin/skill-replay" report \
            --merge "$RUNNER_TEMP/shards" --git="$GITHUB_WORKSPACE" --commit="$EVIDENCE_COMMIT" \
            --sha256="$MANIFEST_SHA256" --output="$RUNNER_TEMP/report"

      - id: publish
        name: Write the summary
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          cat "$RUNNER_TEMP/report/report.md" >>"$GITHUB_STEP_SUMMARY"
          echo "artifact=report-$GITHUB_RUN_ATTEMPT" >>"$GITHUB_OUTPUT"

      - name: Upload the report, whatever its verdict
        if: ${{ !cancelled() && steps.publish.outputs.artifact }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ steps.publish.outputs.artifact }}
          path: ${{ runner.temp }}/report
          if-no-files-found: error

  # Its own job, so that the power to sign is never on a machine that ran or read submitted evidence.
  attest:
    name: Attest the report
    needs: [main, merge]
    # On a private repository, attestations need Enterprise Cloud; there, drop the last condition.
    if: >-
      !cancelled() && needs.main.result == 'success' && needs.merge.outputs.artifact
      && !github.event.repository.private
    runs-on: ubuntu-26.04
    timeout-minutes: 5
    permissions:
      contents: read
      id-token: write # For the keyless signature.
      attestations: write # To store it.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.merge.outputs.artifact }}
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-path: report.json
