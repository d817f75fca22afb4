"""A thin function for each verb."""
