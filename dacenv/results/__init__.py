"""What runs leave behind: results, their measures, what makes them alike, and the store."""
