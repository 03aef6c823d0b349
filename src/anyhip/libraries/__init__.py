"""The maths libraries, under both vendors' names. table/README.md says how a call is added."""
