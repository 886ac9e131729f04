- reason: Notes are easier to find with a heading.
- text: Always copy the agenda into the notes
  reason: The calendar keeps the agenda.
