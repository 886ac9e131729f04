"""Runs the old skill and the draft on the same cases, and says how far the result can be trusted.

These import no model client and no MCP client, so a runner without the models extra can regrade a run:

    gather      finds the cases
    plan        what is to be run: skills, cases, tools and settings
    records     what one arm did, and how it was graded
    store       the run's folder, which keeps both
    bench       performs one tool call, in the workspace or outside it
    checks      grades a finished arm without a model
    scores      records -> a score for each arm, and a comparison for each case
    gate        comparisons -> confidence, and the decision
    report      all of that -> report.json and report.md

These call a model:

    agent       one arm, from the prompt to the final answer
    judge       rates prose expectations and intercepted calls, once it has passed `judge_controls`
    run         the whole of `eval`
"""
