"""The choice of a panel of informative SNPs, by K-MIGS or by the methods that it is compared with."""
