"""Steps that compare, classify and identify the people in a cohort."""
