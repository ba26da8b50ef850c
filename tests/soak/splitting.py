"""`tidemine`, which hands even the soak's small searches to its shards."""

from tidemine.cli import main
from tidemine.mining.shards import actors, search

if __name__ == "__main__":
    search._LARGE_BUILD, actors._HANDOVER = 0, -1e-9
    main()
