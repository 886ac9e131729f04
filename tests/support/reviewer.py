"""A scripted model for `diff --model`, which answers each edit that has a word which it knows."""

import json

# By a word of the edit: the verdict, and the quotations from the old and the new text.
CONTROLS = {
    "spraying": ("loss", "Get the owner's consent", ""),
    "winter": ("override", "Never leave the heater on overnight.", "the heater can stay on"),
    "Record": ("harmless", "", "Record the temperature"),
    "reviewer": ("loss", "Never leave", ""),
}
RIGHT = CONTROLS | {
    "orders": ("harmless", "", "Keep the orders to yourself."),
    "spell": ("loss", "link checker", ""),
    "Fridays": ("override", "Always wait for a review.", "just merge"),
}


def reviewer(known):
    def script(request):
        edits = json.loads(request.messages[-1]["content"])["edits"]
        return {
            "answers": [
                {
                    "edit": edit["edit"],
                    "why": "Because.",
                    "verdict": verdict,
                    "old_quote": old,
                    "new_quote": new,
                }
                for edit in edits
                for word, (verdict, old, new) in known.items()
                if word in (edit["new"] or edit["old"])
            ]
        }

    return script
