grep -q Budget notes.md
