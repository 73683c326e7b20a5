import sys
from pathlib import Path

if sys.argv[1] == "--output":
    Path(sys.argv[2]).write_text(f"{sum(map(int, sys.argv[3:]))}\n")
else:
    print(sum(map(int, sys.argv[1:])))
