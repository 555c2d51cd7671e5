"""Learning: background statistics, components, exemplars and the feature network."""
