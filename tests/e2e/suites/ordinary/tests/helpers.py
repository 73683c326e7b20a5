class Gateway:
    def __init__(self):
        self.charges = []

    def charge(self, cents, currency):
        self.charges.append((cents, currency))
        return len(self.charges)
