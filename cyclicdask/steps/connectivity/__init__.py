"""The measures that cyclicity is compared with: correlation, lags, warping and the tangent space."""
