"""Quality control: the filters, the duplicates, the sexes and the coding of X."""
