name: attest
description: Stands in for actions/attest. It signs nothing, and copies its subject into the folder ATTESTED.

inputs:
  subject-path: { description: The file to attest., required: true }

runs:
  using: composite
  steps:
    - shell: bash
      env:
        SUBJECT: ${{ inputs.subject-path }}
      run: cp "$SUBJECT" "$ATTESTED"
