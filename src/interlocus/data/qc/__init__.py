"""Quality control decides which samples and SNPs stay, and how X is coded. Start with `filters.clean`."""
