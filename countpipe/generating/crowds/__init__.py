"""Training scenes for the point counter: crowds of small things, at the one scale that it works at.

Real crowds touch, hide each other, differ within one kind and lie among other things, so these do too.
"""
