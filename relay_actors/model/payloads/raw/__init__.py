"""JSON Schemas given as they are, which jsonschema validates."""
