"""Between the plain arrays that steps use and the labelled ones that users see."""
