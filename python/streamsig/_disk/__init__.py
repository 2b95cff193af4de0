"""Finding input files, and replacing output files safely."""
