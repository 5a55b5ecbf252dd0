"""Everyday things that compete with the asked name for each patch.

A patch that looks more like one of these than like the name is a poor candidate, and a patch that looks
like none of them is probably not a thing at all.
"""

_EVERYDAY = """
man woman child face head hand arm leg foot eye hair hat helmet glove shoe boot shirt jacket dress jeans belt
sunglasses watch necklace ring scarf sock wheel tire headlight mirror door window roof wall floor ceiling fence
pole sign flag building house tower bridge stair road sidewalk grass tree bush leaf flower branch rock mountain
sky cloud water sand snow shadow table desk shelf cabinet drawer counter stool sofa pillow blanket curtain rug
lamp candle fan speaker camera screen printer cable switch faucet bathtub towel soap box basket bag bucket
barrel jar can mug glass plate tray pan pot lid kettle napkin paper pen pencil card poster picture frame logo
text letter number icon label button coin key toy doll ball balloon ribbon guitar drum bread cookie egg meat
fish cheese rice noodle salad soup tomato potato onion pepper lemon grape strawberry nut bean candy van tractor
cart tent ladder tool pipe brick tile bead stone statue animal deer goat pig rabbit monkey lion duck chicken
butterfly insect wing tail circle square triangle star heart pattern object
"""
# COCO's names, which the encoder knows so well that their own scores find every instance.
_FAMILIAR = """
person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign parking_meter
bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie suitcase frisbee
ski snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard tennis_racket bottle wine_glass
cup fork knife spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch
potted_plant bed dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
"""
EVERYDAY = tuple(_EVERYDAY.split())
FAMILIAR = tuple(name.replace("_", " ") for name in _FAMILIAR.split())
RIVALS = EVERYDAY + FAMILIAR
