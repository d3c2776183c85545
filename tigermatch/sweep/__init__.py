"""The sweep of the pair space: blocks, tiles and reducers."""
