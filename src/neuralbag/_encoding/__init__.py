"""From frames to the inputs of networks: what kind each column is, and how it is encoded."""
