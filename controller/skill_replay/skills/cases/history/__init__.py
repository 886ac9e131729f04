"""From agents' transcripts to cases, one record at a time.

records     files -> JSON records, within a bounded buffer
formats     a record of any format -> events
scripts     the calls inside a script of Codex's
runs        events -> runs: one request, and all that the agent did about it
acceptance  whether the user took a run's result
activation  which skills, in which version, a run used
evidence    a run -> a case: its workspace, results, side effects and tools
selection   which runs suit this draft (see also suitability, shortlist); `select_cases` is the way in
"""
