"""``countpipe app``: count, correct and retrain in a browser.

A *collection* is a folder of photos with the work done on it. Its *plan* says what to count and how. A model's answer
for one object in one photo is a *suggestion*, and what a person has made of a photo is its *work*.
"""
