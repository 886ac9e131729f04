name: upload-artifact
description: Stands in for actions/upload-artifact. It copies a folder's files, or a pattern's, into ARTIFACTS/NAME.

inputs:
  name: { description: The artifact's name., required: true }
  path: { description: A folder or a pattern., required: true }
  if-no-files-found: { description: With `error` an empty upload fails., default: warn }
  overwrite: { description: Whether a name may be used again., default: "false" }

runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        PATTERN: ${{ inputs.path }}
        IF_NONE: ${{ inputs.if-no-files-found }}
        OVERWRITE: ${{ inputs.overwrite }}
      run: |
        [ "$NAME" != "$FAILING_UPLOAD" ]
        [ ! -d "$PATTERN" ] || PATTERN="$PATTERN/*"
        mapfile -t files < <(compgen -G "$PATTERN")
        if [ "${#files[@]}" = 0 ]; then
          echo "No files were found to upload."
          [ "$IF_NONE" != error ]
          exit
        fi
        [ "$OVERWRITE" != true ] || rm -rf "${ARTIFACTS:?}/$NAME"
        mkdir "$ARTIFACTS/$NAME"
        cp -R "${files[@]}" "$ARTIFACTS/$NAME"
