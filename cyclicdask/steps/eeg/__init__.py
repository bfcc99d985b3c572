"""Steps for EEG and MEG: complexity, coupling modes and hidden Markov models."""
