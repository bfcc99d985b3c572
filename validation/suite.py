"""Every check of the null suite."""

from validation import cohort_checks, group_checks, scan_checks

CHECKS = [*scan_checks.CHECKS, *cohort_checks.CHECKS, *group_checks.CHECKS]
