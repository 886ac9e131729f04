# A GitHub-hosted label that actionlint does not know yet.
self-hosted-runner:
  labels: [ubuntu-26.04]
