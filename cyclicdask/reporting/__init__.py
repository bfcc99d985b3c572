"""Published results for people and for other programs: the report and the exports."""
