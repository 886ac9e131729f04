name: Replay pinned evidence

on:
  workflow_dispatch:
    inputs:
      evidence_commit:
        description: The full id of the commit that holds artifacts/skill-eval-cloud/bundle.json
        type: string
        required: true
      bundle_sha256:
        description: That file's SHA-256, as `skill-replay pack` printed it
        type: string
        required: true

permissions: {}

jobs:
  replay:
    name: Replay
    runs-on: ubuntu-26.04
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      verdict: ${{ steps.replay.outputs.verdict }}
      artifact: ${{ steps.replay.outputs.artifact }}
    steps:
      # A step and not an `if:`, since a skipped job shows as a success.
      - id: main
        name: Require main
        run: |
          if [ "$GITHUB_REF" != refs/heads/main ]; then
            echo "Dispatch this workflow from the branch main, which is the trusted controller." >&2
            exit 1
          fi

      - name: Check out the trusted controller
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.sha }}
          persist-credentials: false
          fetch-depth: 0 # To tell this repository's own commits from a fork's. None is checked out.

      - id: find
        name: Look for trusted tasks
        run: |
          if compgen -G 'tasks/*' >/dev/null; then echo tasks=tasks >>"$GITHUB_OUTPUT"; fi

      - id: replay
        name: Replay
        uses: ./.github/actions/replay # zizmor: ignore[self-repository] The checkout above is this revision.
        with:
          evidence_commit: ${{ inputs.evidence_commit }}
          bundle_sha256: ${{ inputs.bundle_sha256 }}
          transport: ${{ github.event.repository.private && 'git' || 'https' }}
          tasks: ${{ steps.find.outputs.tasks }}

  # Its own job, so that the power to sign is never on a machine that ran a submitted program.
  attest:
    name: Attest the receipt
    needs: replay
    # On a private repository, attestations need Enterprise Cloud; there, drop the last condition.
    if: ${{ !cancelled() && needs.replay.outputs.verdict && !github.event.repository.private }}
    runs-on: ubuntu-26.04
    timeout-minutes: 5
    permissions:
      contents: read
      id-token: write # For the keyless signature.
      attestations: write # To store it.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.replay.outputs.artifact }}
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-path: replay.json
