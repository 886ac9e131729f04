"""What a comparison shows. Pure: nothing here reads a file, a socket or the clock."""
