"""A skill's files, and the older version that a draft is compared with."""
