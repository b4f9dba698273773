"""What compiled loops are made with: array types, the compiler's options and its cache."""
