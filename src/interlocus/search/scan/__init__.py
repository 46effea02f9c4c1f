"""The exhaustive scan of every pair or triple, on the processor or on a card."""
