"""Study files, their scheduling, and results folders as a whole."""
