"""Attempts: what the agent did in one case of one arm, and how it was graded. No model is called here.

plan        what is to be run: skills, cases, tools and settings
records     what one attempt did, and how it was graded
store       the run's folder, which keeps both
bench       performs one tool call, in the workspace or outside it
checks      grades a finished attempt
controls    shows that a case's checks can fail
scores      records -> a score for each arm in each case
report      all of that -> report.json
"""
