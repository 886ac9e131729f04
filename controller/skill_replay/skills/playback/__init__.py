"""Replays a skill run with no model: its recorded calls are made again, and graded by trusted cases.

A bundle is untrusted: its author can write anything in it. A recorded outcome is only ever compared with what
happens here.

- `packing` makes a `bundle` from a run's folder. Each attempt in it is a `recording`.
- `trusted` finds the cases by their digest in the reviewer's checkout, and `attempt` replays one attempt.
- `replaying` writes the receipt, whose fields are in `records`, and `receipt` reads one.
- `regrade` replays a run's own folder, and writes its report again.
"""
