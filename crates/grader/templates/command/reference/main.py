import sys

try:
    print(sum(int(word) for word in sys.argv[1:]))
except ValueError:
    sys.exit(2)
