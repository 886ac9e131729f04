"""A survey as text, as Markdown and as annotations. A skill is untrusted, so all its text is made inert."""
