"""What typed text means: words, numbers, times, genders, and yes and no."""
