"""What the manual promises, as plainly as it can be put. It shares no code with the reporter.

Each amount that is added is another power of two, so a report shows exactly which ones it holds.
"""

from dataclasses import dataclass, field

DAY = 86400


@dataclass
class Fact:
    """An amount, a day of use, or some timed seconds."""

    what: object
    agreement: int | None
    meaning: tuple = ()
    """The metric's version and the label."""
    paused: bool = False
    saved: bool = False


@dataclass
class Process:
    version: int
    label: str
    on_screen: bool
    timing: bool = False
    unsaved: list = field(default_factory=list)


class Model:
    def __init__(self, now):
        self.now, self.disk_full = now, False
        self.agreement, self._agreements = None, 0
        self.processes = {}
        self.amounts, self.days, self.seconds = [], [], []

    def launch(self, name, version, label, on_screen):
        self.processes[name] = Process(version, label, on_screen)
        self._use_today()

    def end(self, name):
        del self.processes[name]

    def show(self, name, on_screen):
        self.processes[name].on_screen = on_screen
        self._use_today()

    def choose(self, agreed):
        if not agreed:
            self.agreement = None
        elif not self.agreement and not self.disk_full:
            self.agreement = self._agreements = self._agreements + 1
        self._use_today()

    def add(self, name):
        process = self.processes[name]
        self._note(process, self.amounts, 2 ** len(self.amounts))
        return self.amounts[-1].what

    def passes(self, seconds, *, asleep=False):
        for process in self.processes.values():
            if process.on_screen and not asleep:
                for day in range(self.now // DAY, (self.now + seconds) // DAY + 1):
                    self._note(process, self.days, day)
                if process.timing:
                    self._note(process, self.seconds, (self.now, seconds))
        self.now += seconds
        self._use_today()

    def save(self, name):
        if not self.disk_full:
            for fact in self.processes[name].unsaved:
                fact.saved = True
            self.processes[name].unsaved.clear()

    def _use_today(self):
        for process in self.processes.values():
            if process.on_screen:
                self._note(process, self.days, self.now // DAY)

    def _note(self, process, facts, what):
        meaning = process.version, process.label
        facts.append(Fact(what, self.agreement, meaning, not process.on_screen))
        process.unsaved.append(facts[-1])

    def check_report(self, day, meaning, total):
        """At the moment that a report of the amounts is made."""
        assert self.agreement, "it was made without consent"
        assert day in self._kept(self.days), "the app did not run that day"
        for fact in self.amounts:
            if total & fact.what:
                assert (fact.agreement, fact.meaning) == (self.agreement, meaning)
        assert total < 2 ** len(self.amounts)

    def check_life(self, reports, timed, losses):
        """Once all has been reported. `reports` are days and totals, and `timed` is the seconds
        reported since the last agreement."""
        days, totals = [day for day, _ in reports], [total for _, total in reports]
        assert len(days) == len(set(days)), "a day was reported twice"
        assert self._kept(self.days, saved=True) <= set(days), "a day of use has no report"
        for fact in self.amounts:
            times = sum(bool(total & fact.what) for total in totals)
            assert times <= 1, "an amount was counted twice"
            if fact.saved and fact.agreement == self.agreement and not times:
                assert fact.paused, "an amount was lost"
                assert losses, "a loss was not counted"
        least, most = (self._kept(self.seconds, saved=saved) for saved in (True, False))
        assert sum(s for _, s in least) - 1e-3 <= timed <= sum(s for _, s in most) + 1e-3

    def _kept(self, facts, saved=False):
        return {f.what for f in facts if f.agreement == self.agreement and f.saved >= saved}
