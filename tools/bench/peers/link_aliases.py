"""python link_aliases.py ALIASES TEXT: pyahocorasick building its automaton, and finding longest whole-word matches."""
import json
import resource
import sys
import time

import ahocorasick

aliases, text = sys.argv[1:]
start = time.process_time()
# Integers are the leanest values that it can hold. Of an ambiguous alias's entities, only the last is kept.
automaton = ahocorasick.Automaton(ahocorasick.STORE_INTS)
with open(aliases, encoding="utf-8") as rows:
    for entity, row in enumerate(rows):
        for alias in set(row.rstrip("\n").lower().split("\t")[1:]):
            automaton.add_word(alias, entity << 8 | len(alias))
automaton.make_automaton()
build = time.process_time() - start

with open(text, encoding="utf-8") as lines:
    documents = lines.read().splitlines()
start = time.process_time()
matches = 0
for document in documents:
    padded = f" {document.lower()} "
    for last, value in automaton.iter_long(padded):
        if not padded[last + 1].isalnum() and not padded[last - (value & 255)].isalnum():
            matches += 1
match = time.process_time() - start
megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-6
print(json.dumps({"build": build, "match": match, "matches": matches, "megabytes": megabytes}))
