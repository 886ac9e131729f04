"""Replays a skill run with no model: its recorded calls are made again, and graded by trusted cases.

    recording   what one attempt is said to have done
    bundle      `skill-run-replay-v1`: bytes, then a strict parse, then a frozen `SkillBundle`
    packing     a run's folder -> a bundle, unless it holds a secret or is too large
    trusted     finds the cases by digest in the trusted checkout, and qualifies their checks
    attempt     makes one attempt's calls in a fresh workspace, within its share of the time
    receipt     all of that -> a receipt, which holds no text of the bundle's but plain file names
    regrade     the same for a run's own folder -> its report

All that is in a bundle is its author's word. A recorded outcome is only ever compared with what happens here.
"""
