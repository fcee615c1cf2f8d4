"""Random tables whose keys match more than themselves, each kind with a small model of its rule.

A kind makes rows, as (own key, cells), and questions, as (what is sent, what it means). Own keys
and meanings are Python values; cells and what is sent are spelled in one of several ways.
"""
import datetime
import decimal
import ipaddress
import math

DAY = 86_400_000
EPOCH = datetime.datetime(1970, 1, 1)


def longest(rows, holds):
    """`holds` gives the length with which a key matches, or None."""
    found = [(length, value) for key, value in rows.items() if (length := holds(key)) is not None]
    return max(found)[1] if found else None


def spell_address(rng, address):
    if address.version == 4:
        in_hex = f"::FFFF:{int(address) >> 16:x}:{int(address) & 0xffff:x}"
        return rng.choice([str(address)] * 4 + [f"::ffff:{address}", in_hex])
    return rng.choice([str(address), address.exploded, str(address).upper()])


def near_address(rng, version):
    bits = 32 if version == 4 else 128
    anchor = rng.choice([0, 2**bits - 1, 10 << bits - 8, 2**(bits - 1)])
    number = anchor ^ rng.getrandbits(4) << rng.choice([0, 0, 8, bits - 16, bits - 8])
    return (ipaddress.IPv4Address if version == 4 else ipaddress.IPv6Address)(number)


class Networks:
    settings, columns = {"key": "k", "key_type": "ip"}, ["k"]

    def row(self, rng):
        address = near_address(rng, rng.choice([4, 4, 6]))
        bits = address.max_prefixlen
        network = ipaddress.ip_network((address, rng.choice([bits, rng.randint(0, bits)])), False)
        first = spell_address(rng, network.network_address)
        length = network.prefixlen + (96 if bits == 32 and ":" in first else 0)
        whole = network.prefixlen == bits and rng.random() < 0.7
        return network, [first if whole else f"{first}/{length}"]

    def question(self, rng):
        if rng.random() < 0.1:
            network, cells = self.row(rng)
            return cells[0], network
        address = near_address(rng, rng.choice([4, 4, 6]))
        return spell_address(rng, address), ipaddress.ip_network(address)

    def length(self, key, asked):
        return key.prefixlen if key.version == asked.version and asked.subnet_of(key) else None

    def answer(self, rows, asked):
        return longest(rows, lambda key: self.length(key, asked))


class Domains:
    settings, columns = {"key": "k", "key_type": "domain"}, ["k"]
    LABELS = ["a", "b", "ab", "com", "uk", "x-1", "_s", "bücher", "例え", "c", "dd"]

    def name(self, rng, most):
        labels = tuple(rng.choices(self.LABELS, k=rng.randint(1, most)))
        spelled = ".".join(rng.choice([label, label.upper(), label.encode("idna").decode()])
                           for label in labels)
        return labels, spelled + rng.choice(["", "", "."])

    def row(self, rng):
        labels, spelled = self.name(rng, 3)
        return (("*", *labels), ["*." + spelled]) if rng.random() < 0.3 else (labels, [spelled])

    def question(self, rng):
        return self.name(rng, 5)[::-1]

    def length(self, key, host):
        if key[0] == "*":
            is_below = len(host) >= len(key) and host[1 - len(key):] == key[1:]
            return len(key) - 0.5 if is_below else None
        return len(key) if host[-len(key):] == key else None

    answer = Networks.answer


class Prefixes:
    def __init__(self, ignore_case=False):
        self.settings = {"key": "k", "key_type": "prefix", "ignore_case": ignore_case}
        self.columns, self.fold = ["k"], str.casefold if ignore_case else str

    def row(self, rng):
        text = "".join(rng.choices("04/aAé", k=rng.randint(2, 6)))
        return self.fold(text), [text]

    def question(self, rng):
        text = "".join(rng.choices("04/aAé", k=rng.randint(0, 9)))
        return text, self.fold(text)

    def length(self, key, text):
        return len(key) if text.startswith(key) else None

    answer = Networks.answer


class Numbers:
    name = "number"
    EXTREMES = ["9" * 38, "9" * 37 + "8", "0." + "0" * 30 + "1", "1." + "0" * 36 + "1", "1e40",
                "9007199254740992", "9007199254740993", "0.1", "0.10000000000000000001"]

    def point(self, rng, is_end=False):
        text = rng.choice(["", "-"]) + (rng.choice(self.EXTREMES) if rng.random() < 0.2
                                        else str(rng.randint(0, 30)) + rng.choice(["", "", ".5"]))
        if "e" not in text:
            text += rng.choice(["", "", "e0", "0" if "." in text else ".00"])
        return decimal.Decimal(text), text


class Times:
    name = "time"

    def point(self, rng, is_end=False):
        """Under `is_end`, a date stands for the last moment of its day."""
        day = rng.choice([20_500 + rng.randint(0, 20)] * 12 + [-719_161, 2_932_895, -1, 0])
        if rng.random() < 0.5:
            date = (EPOCH + datetime.timedelta(day)).date()
            forms = ["%Y/%m/%d", "%Y%m%d", "%-d.%-m.%Y", "%d %b %Y", "%B %-d %Y"] * (day > 0)
            return day * DAY + is_end * (DAY - 1), \
                rng.choice([date.isoformat()] * 5 + [date.strftime(form) for form in forms])
        moment = day * DAY + rng.choice([0, 1, 1000, DAY // 2, DAY - 1000, DAY - 1])
        time = EPOCH + datetime.timedelta(milliseconds=moment)
        forms = [time.isoformat() + "Z", time.isoformat(" "),
                 (time + datetime.timedelta(hours=2)).isoformat() + "+02:00"]
        if 20_000 < day < 30_000:
            forms += [str(moment), f"{moment // 1000}.{moment % 1000:03}"]
        return moment, rng.choice(forms)


class Addresses:
    name = "ip"

    def point(self, rng, is_end=False, version=None):
        address = near_address(rng, version or rng.choice([4, 6]))
        as_integer = rng.random() < 0.4 and (address.version == 4 or int(address) >> 32)
        return (address.version, int(address)), \
            str(int(address)) if as_integer else spell_address(rng, address)


class Plain:
    settings, columns = {"key": "k"}, ["k"]

    def row(self, rng):
        key = rng.choice(["A1", "A-1", "a/1", "7", "é", "a rather long key of many bytes"])
        return key, [key]

    def question(self, rng):
        key = rng.choice([self.row(rng)[0]] * 9 + ["other"])
        return key, key

    def length(self, key, asked):
        return 0 if key == asked else None


class Keyless:
    settings, columns = {}, []

    def row(self, rng):
        return None, []

    def length(self, key, asked):
        return 0


class Ranges:
    def __init__(self, keys, points, to=True, exclusive=False):
        self.keys, self.points, self.to, self.exclusive = keys, points, to, exclusive
        ends = {"from": "lo", **({"to": "hi", "to_exclusive": exclusive} if to else {})}
        self.settings = {**keys.settings, "range": {**ends, "type": points.name}}
        self.columns = keys.columns + ["lo", "hi"][:1 + to]

    def ends(self, rng):
        """An address's open end is the end of its own family."""
        if self.points.name == "ip":
            version = rng.choice([4, 6])
            open_ends = (version, 0), (version, 2**(32 if version == 4 else 128) - 1)
            ends = sorted(self.points.point(rng, version=version) for _ in "12")
        else:
            open_ends, ends = (-math.inf, math.inf), [(1, ""), (0, "")]
            while ends[0][0] > ends[1][0]:
                ends = [self.points.point(rng), self.points.point(rng, not self.exclusive)]
        (low, low_text), (high, high_text) = ends
        if not self.to or rng.random() < 0.1:
            return (low, open_ends[1], False), [low_text, ""]
        if rng.random() < 0.1:
            low, low_text = open_ends[0], ""
        return (low, high, self.exclusive), [low_text, high_text]

    def row(self, rng):
        (key, key_cells), (ends, cells) = self.keys.row(rng), self.ends(rng)
        return (key, *ends), key_cells + cells[:1 + self.to]

    def question(self, rng):
        point, text = self.points.point(rng)
        if not self.keys.columns:
            return text, (None, point)
        sent, key = self.keys.question(rng)
        members = [("k", sent), ("at", text)]
        return dict(rng.sample(members, 2)), (key, point)

    def answer(self, rows, asked):
        key, point = asked
        found = [(length, low, high, not left_out, value)
                 for (own, low, high, left_out), value in rows.items()
                 if low <= point <= high and not (left_out and point == high)
                 and (length := self.keys.length(own, key)) is not None]
        best = max((row[:2] for row in found), default=None)
        return min(row for row in found if row[:2] == best)[-1] if found else None


KINDS = {
    "ip": Networks(),
    "domain": Domains(),
    "prefix": Prefixes(),
    "folded-prefix": Prefixes(ignore_case=True),
    "numbers": Ranges(Keyless(), Numbers()),
    "exclusive-numbers": Ranges(Plain(), Numbers(), exclusive=True),
    "steps": Ranges(Keyless(), Numbers(), to=False),
    "times": Ranges(Plain(), Times()),
    "exclusive-times": Ranges(Keyless(), Times(), exclusive=True),
    "since": Ranges(Plain(), Times(), to=False),
    "addresses": Ranges(Keyless(), Addresses()),
    "exclusive-addresses": Ranges(Plain(), Addresses(), exclusive=True),
    "address-steps": Ranges(Keyless(), Addresses(), to=False),
    "dated-networks": Ranges(Networks(), Times()),
    "dated-prefixes": Ranges(Prefixes(), Times(), to=False),
    "dated-domains": Ranges(Domains(), Times()),
}
