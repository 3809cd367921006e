"""Reads the OMOP Common Data Model, versions 5.3 and 5.4."""
