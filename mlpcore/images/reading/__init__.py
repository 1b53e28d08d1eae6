"""Find and decode pictures: files, folders, IDX and arrays."""
