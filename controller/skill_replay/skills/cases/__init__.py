"""The case model, a reader for each format of cases, and cases drawn from an agent's history."""
