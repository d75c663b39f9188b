# Defined here because a Space runs from a checkout, which has no package metadata.
VERSION = "0.4.0"
