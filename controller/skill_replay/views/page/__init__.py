"""The review page: any stored result as one HTML file that works offline and verifies nothing.

`page.html` renders the conclusion and the sections of every format. A `Layout` names the template for the evidence
below them: `checks` for both kinds of receipt, `samples` for many pairs, and `skills.attempts.page` for a skill run.
"""
