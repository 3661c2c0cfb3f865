"""What a change did to its own bar: a spec and its baseline, held against those of a git ref."""
