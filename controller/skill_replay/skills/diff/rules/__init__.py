"""The rules that decide whether an edit changed what an instruction means."""
