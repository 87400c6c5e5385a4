"""An object that changes as it is used, in ways that tracing must notice."""


class Counter:
    def __init__(self):
        self.count, self.is_spent, self.history = 0, False, []

    def bump(self):
        self.count += 1
        return self.count

    def take(self):
        if self.is_spent:
            return 0
        self.is_spent = True
        return 1

    def note(self, item):
        self.history.append(item)

    @property
    def next(self):
        self.count += 1
        return self.count

    def __len__(self):
        return len(self.history)
