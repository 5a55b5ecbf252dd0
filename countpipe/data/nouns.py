"""English nouns in the singular. Libraries for this guess, and make non-words of "hoodies" and "lenses"."""

from __future__ import annotations

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ONLY_PLURAL = _words("""
    bedclothes binoculars breeches britches clippers clothes corps crossbones crossroads dice dreadlocks dregs
    earphones entrails eyeglasses faeces feces forceps goggles headphones headquarters innards jeans jodhpurs knickers
    leggings measles miniseries molasses nightclothes overalls pajamas panties pants pincers pliers pyjamas scabies
    scissors secateurs series shears shorts sideburns species suds sunglasses sweatpants tights tongs trousers tweezers
    underclothes underpants undershorts undies
""")
_SINGULAR_IN_S = _words("""
    alias amaryllis asbestos atlas bias biceps canvas chaos christmas chrysalis clematis cosmos diabetes epidermis
    gallows gas herpes ibis iris lens mantis metropolis mumps news pancreas pelvis proboscis quadriceps rabies
    rhinoceros sassafras thermos trellis triceps triceratops
""")
_ENDS_IN_E = _words("""
    abuse accuse ache aerie aloe apache aussie avalanche axe backhoe beanie biggie birdie blouse bogie boogie bookie
    bootie bowtie brioche brownie budgie cabbie cache caddie calorie canoe cause chartreuse clause cloche collie cookie
    coterie creche crevasse demitasse die doe doggie douche douse excuse fiche floe foe freebie fuse ganache genie
    goalie groupie grouse headache hippie hoagie hoe hoodie hypotenuse impasse joe junkie kelpie kiddie lassie lie
    loonie louse magpie masseuse menagerie menopause microfiche mousse moustache movie muse mustache necktie newbie
    niche nightie oboe oldie onesie pastiche pause pickaxe pie pinkie pixie plushie porsche posse potpie prairie quiche
    quickie recluse refuse roe rookie rotisserie ruse scrunchie selfie sharpie sloe smoothie softie sortie spouse
    sweetie throe tie tiptoe toe use veggie woe yorkie ziptie zombie
""")
_ENDS_IN_VOWEL = _words("""
    alibi alkali bayou bikini biscotti cannoli caribou chapati chili chilli cpu daiquiri deli dhoti emoji emu gnu gpu
    guru haiku hibachi kiwi kohlrabi lei litchi luau macaroni maki marabou mariachi martini menu mini nigiri okapi
    panini pepperoni rabbi ravioli roti safari salami samurai sari semi ski subaru sushi taxi tipi tiramisu tofu
    tsunami tutu wadi wapiti wiki yeti yogi yuzu zebu zucchini
""")
_NOT_MEN = _words("abdomen albumen amen bitumen cyclamen dolmen foramen lumen omen ramen regimen semen specimen stamen")
_IRREGULAR = dict(
    pair.split(":")
    for pair in _words("""
        algae:alga alveoli:alveolus antennae:antenna bacilli:bacillus bacteria:bacterium cacti:cactus chilies:chili
        chillies:chilli cocci:coccus fungi:fungus hippopotami:hippopotamus larvae:larva lice:louse
        mitochondria:mitochondrion nuclei:nucleus oases:oasis octopi:octopus oxen:ox pupae:pupa stomata:stoma
        vertebrae:vertebra vertices:vertex busses:bus gasses:gas quizzes:quiz fezzes:fez elves:elf
        taxies:taxi testes:testis topazes:topaz
    """)
)
# The first that matches the end of a word is used.
_ENDINGS = {
    r"people": "person",
    r"children": "child",
    r"geese": "goose",
    r"teeth": "tooth",
    r"feet": "foot",
    r"(\b|dor|tit|field)mice": r"\1mouse",
    r"(wood|head)lice": r"\1louse",
    r"men": "man",
    r"(kni|wi|\bli)ves": r"\1fe",
    r"(cal|hal|shel|wol|lea|shea|loa|hoo|scar|dwar|whar|thie)ves": r"\1f",
    r"(shoe|house|mouse|eau|[^eo]ache)s": r"\1",
    r"([^aeiou])ies": r"\1y",
    r"(ss|sh|ch|x|zz|tz|o|us)es": r"\1",
    r"([^sui])s": r"\1",
}


def singular(noun: str) -> str:
    """One lower-case word, which comes back unchanged unless it is a plural."""
    word = noun.rpartition("-")[2]
    if word in _ONLY_PLURAL | _SINGULAR_IN_S | _NOT_MEN or len(word) < 3 or not word[-2].isalpha():
        return noun
    if word in _IRREGULAR:
        return noun.removesuffix(word) + _IRREGULAR[word]
    if word.endswith("s") and word[:-1] in _ENDS_IN_E | _ENDS_IN_VOWEL:
        return noun[:-1]
    if word.endswith("es") and word[:-2] in _SINGULAR_IN_S:
        return noun[:-2]
    for ending, replacement in _ENDINGS.items():
        if re.search(f"{ending}$", noun):
            return re.sub(f"{ending}$", replacement, noun)
    return noun
