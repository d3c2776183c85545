"""Groups of any size, and timetables of several rounds."""
