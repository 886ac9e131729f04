name: checkout
description: Stands in for actions/checkout. It fetches the same refs, from a repository in the folder HUB.

inputs:
  repository: { description: OWNER/NAME., default: "" }
  ref: { description: A commit or a ref., default: "" }
  path: { description: A folder in the workspace., default: . }
  fetch-depth: { description: 0 fetches every branch and tag., default: "1" }
  persist-credentials: { description: Ignored., default: "true" }

runs:
  using: composite
  steps:
    - shell: bash
      env:
        REPOSITORY: ${{ inputs.repository || github.repository }}
        REF: ${{ inputs.ref || github.sha }}
        FOLDER: ${{ inputs.path }}
        DEPTH: ${{ inputs.fetch-depth }}
      run: |
        git init --quiet --initial-branch=unborn "$FOLDER"
        cd "$FOLDER"
        git remote add origin "file://$HUB/$REPOSITORY"
        if [ "$DEPTH" = 0 ]; then
          git fetch --quiet origin '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*'
          git fetch --quiet origin "$REF"
        else
          git fetch --quiet --no-tags --depth="$DEPTH" origin "$REF"
        fi
        git checkout --quiet --detach FETCH_HEAD

        # Every job that installs the controller checks out first, so this is where it gets its head start.
        if [ -n "$READY_ENVIRONMENT" ] && [ ! -e "$RUNNER_TEMP/skill-replay" ]; then
          cp -R -P "$READY_ENVIRONMENT" "$RUNNER_TEMP/skill-replay"
        fi
