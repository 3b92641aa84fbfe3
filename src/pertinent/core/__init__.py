"""The types that every link of an analysis shares."""
