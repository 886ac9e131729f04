"""Many pairs: retained runs, shards and statistics."""
