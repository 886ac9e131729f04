name: download-artifact
description: Stands in for actions/download-artifact. It copies from the folder ARTIFACTS.

inputs:
  name: { description: One artifact's name., default: "" }
  pattern: { description: A pattern for several names., default: "*" }
  merge-multiple: { description: Whether several go into one folder., default: "false" }
  run-id: { description: Ignored. There is one store of artifacts., default: "" }
  github-token: { description: Ignored., default: "" }
  path: { description: Where they go., default: . }

runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        PATTERN: ${{ inputs.pattern }}
        MERGE: ${{ inputs.merge-multiple }}
        FOLDER: ${{ inputs.path }}
      run: |
        if [ -n "$NAME" ]; then
          mkdir -p "$FOLDER"
          cp -R "$ARTIFACTS/$NAME"/* "$FOLDER"
          exit
        fi
        shopt -s nullglob
        for artifact in "$ARTIFACTS"/$PATTERN; do
          mkdir -p "$FOLDER"
          if [ "$MERGE" = true ]; then cp -R "$artifact"/* "$FOLDER"; else cp -R "$artifact" "$FOLDER"; fi
        done
