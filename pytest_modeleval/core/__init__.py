"""What every other package needs: errors, results, notes, arrays, atomic files and progress."""
