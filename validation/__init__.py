"""The null suite: how often each step finds an effect where there is none, and where one is planted."""
