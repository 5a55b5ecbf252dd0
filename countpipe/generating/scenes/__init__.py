"""Generated training scenes for the shipped counter.

COCO has 80 names, few tidy sets of things and no exact count above 13. These scenes add hundreds of
names, plain shapes, catalogue-like layouts and dense piles, all with exact boxes.
"""
