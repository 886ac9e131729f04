"""Programs as evidence: their bundles, the tasks that grade them, and many pairs at once."""
