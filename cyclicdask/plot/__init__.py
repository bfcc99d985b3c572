"""Figures. Each function takes a step's result and an optional `ax`, and returns the axes that it drew on."""
