"""The stages of `ol.appraise`."""
