"""What every layer may use: argument checks, safe files, text, thread counts and splitting rows."""
