"""One model of boosted trees for every limit at once: flips, acceptance, shifts and bad labels."""
