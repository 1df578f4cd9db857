"""load_triples.py pandas|pyarrow|pykeen FILE: the seconds taken to read triples and number their ids.

Nothing is stored, and starting Python and loading its libraries are left out.
"""
import csv
import importlib.util
import json
import sys
import time

peer, path = sys.argv[1:]
if peer == "pyarrow" and not importlib.util.find_spec("pyarrow"):
    print("{}")
    sys.exit()

import pandas as pd

if peer == "pykeen":
    from pykeen.triples import TriplesFactory

start = time.perf_counter()
if peer == "pykeen":
    entities = TriplesFactory.from_path(path).num_entities
else:
    if peer == "pyarrow":
        options = dict(engine="pyarrow", dtype_backend="pyarrow")
    else:
        options = dict(dtype=object, quoting=csv.QUOTE_NONE, na_filter=False)
    frame = pd.read_csv(path, sep="\t", header=None, **options)
    entities = len(pd.factorize(pd.concat([frame[0], frame[2]], ignore_index=True))[1])
    pd.factorize(frame[1])
print(json.dumps({"seconds": time.perf_counter() - start, "entities": entities}))
