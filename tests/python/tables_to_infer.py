"""Makes the tables that `.ci/infer.sh` infers from, and prints their names.

    tables_to_infer.py ENDPOINT FIRST_SEED LAST_SEED [NAME=WORKBENCH_MODEL ...]

Each seed gives a random design. Every third has hostile names and values, and its name says so.
"""

import json
import random
import subprocess
import sys
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import boto3

endpoint, first_seed, last_seed, *models = sys.argv[1:]
client = boto3.client(
    "dynamodb", endpoint_url=endpoint, region_name="us-east-1", aws_access_key_id="dummy", aws_secret_access_key="dummy"
)

WORDS = "name email status price created_at ownerId Title quantity tags address type kind date items total".split()
HOSTILE = [
    'a"b', "}{", "{id}", "self", "Self", "fn", "1st", "_", "-", "a b", "a.b", "\\", "*/", "\n// x", "\u202e", "é", "日本",
    "key", "partition", "meta", "Name", "NAME", "String", "clone", "ΟΔΟΣ", "$dynasharp", "#", "$1", "by_name_index",
]  # fmt: skip
LABELS = "USER ORDER ORG item Post c o DEVICE".split()
FORMATS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S.%f+0000",
           "%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%dT%H:%M:%S+02:00"]  # fmt: skip


def create(name, key, indexes, items, ttl=None):
    """A key is a list of (attribute, type), and an index (name, is_global, key, projection)."""
    schema = lambda key: [{"AttributeName": a, "KeyType": role} for (a, _), role in zip(key, ["HASH", "RANGE"])]
    types = dict(key + [attribute for index in indexes for attribute in index[2]])
    lists = {}
    for index, is_global, index_key, projection in indexes:
        kind = "GlobalSecondaryIndexes" if is_global else "LocalSecondaryIndexes"
        lists.setdefault(kind, []).append({"IndexName": index, "KeySchema": schema(index_key), "Projection": projection})
    definitions = [{"AttributeName": a, "AttributeType": t} for a, t in types.items()]
    client.create_table(
        TableName=name, KeySchema=schema(key), AttributeDefinitions=definitions, BillingMode="PAY_PER_REQUEST", **lists
    )
    if ttl:
        client.update_time_to_live(TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": ttl})
    for item in items:
        client.put_item(TableName=name, Item=item)
    print(name)


def from_model(name, path):
    table = json.loads(Path(path).read_text())["DataModel"][0]
    key = lambda owner: [(a["AttributeName"], a["AttributeType"]) for a in owner["KeyAttributes"].values()]
    indexes = [(i["IndexName"], True, key(i), i["Projection"]) for i in table.get("GlobalSecondaryIndexes", [])]
    create(name, key(table), indexes, table["TableData"])


def from_mapper(name, command, index, index_key):
    keys = [[("pk", "S"), ("sk", "S")], [(attribute, "S") for attribute in index_key]]
    create(name, keys[0], [(index, True, keys[1], {"ProjectionType": "ALL"})], [])
    texts = ["plain", "C#", "A$AP", "#name_x", " two words ", "", "ΝΙΚΟΣ", "ΟΔΟΣ Σ.", "İSTANBUL ışık"]
    people = [
        {"team": texts[at], "name": texts[at - 1], "city": texts[at - 4], "joined": f"2024-05-06T07:08:0{at}.{at}00Z"}
        for at in range(len(texts))
    ]
    subprocess.run([*command, endpoint, name, "create", json.dumps(people)], check=True, stdout=subprocess.DEVNULL)


class Design:
    def __init__(self, seed):
        self.rng, self.is_hostile = random.Random(seed), seed % 3 == 0
        self.words = WORDS + HOSTILE * self.is_hostile

    def moment(self):
        return datetime(2020, 1, 1) + timedelta(seconds=self.rng.randrange(10**8), microseconds=self.rng.randrange(10**6))

    def scalar(self):
        """A maker of values that can be in a key."""
        rng, form = self.rng, self.rng.choice(FORMATS)
        identifier = lambda: str(uuid.UUID(int=rng.getrandbits(128)))
        return rng.choice([
            lambda: {"S": rng.choice(self.words) + rng.choice(["", str(rng.randrange(99))])},
            lambda: {"S": rng.choice(["open", "PAID", "x"])},
            lambda: {"S": identifier()},
            lambda: {"S": identifier().upper()},
            lambda: {"S": rng.choice([str.upper, str.lower])(identifier())},
            lambda: {"S": self.moment().strftime(form)},
            lambda: {"S": self.moment().strftime(rng.choice(FORMATS))},
            lambda: {"S": str(rng.randrange(1000)).zfill(rng.choice([1, 1, 1, 3]))},
            lambda: {"N": str(rng.randrange(1000))},
            lambda: {"N": str(rng.randrange(-5, 10**12))},
        ])  # fmt: skip

    def value(self, depth=0):
        """A maker of any values."""
        rng = self.rng
        some = lambda make, least=0: [make() for _ in range(rng.randrange(least, 4))]
        makers = [self.scalar() for _ in range(6)] + [
            lambda: {"N": rng.choice(["0.1", "-7", "1E+30", "123456789012345678901234567890.12345678"])},
            lambda: {"N": str(int(self.moment().timestamp()) * 1000)},
            lambda: {"BOOL": rng.random() < 0.5},
            lambda: {"B": rng.randbytes(rng.randrange(3))},
            lambda: {"S": ""},
            lambda: {"NULL": True},
            lambda: {"SS": sorted(set(some(lambda: rng.choice(self.words), 1)))},
            lambda: {"NS": sorted(set(some(lambda: rng.choice(["1", "2", "2.5", "-3"]), 1)))},
            lambda: {"BS": sorted(set(some(lambda: rng.randbytes(2), 1)))},
        ]
        if depth < 3 and rng.random() < 0.35:
            inner, other, fields = self.value(depth + 1), self.value(depth + 1), self.fields(depth + 1)
            makers = [
                lambda: {"L": some(inner)},
                lambda: {"L": some(lambda: rng.choice([inner(), {"NULL": True}]))},
                lambda: {"M": self.fill(fields)},
                lambda: {"M": self.fill(fields)},
                lambda: {"M": {f"{rng.randrange(9999)}": inner() for _ in range(rng.randrange(3))}},
                lambda: rng.choice([inner, other])(),
            ]
        return rng.choice(makers)

    def fields(self, depth=0):
        names = self.rng.sample(self.words, self.rng.randrange(5))
        return {name: (self.value(depth), self.rng.choice([1, 1, 0.5])) for name in names}

    def fill(self, fields):
        return {name: make() for name, (make, share) in fields.items() if self.rng.random() < share}

    def template(self, variables, delimiter):
        """A maker of a key from the variables' texts."""
        rng, parts = self.rng, []
        for _ in range(rng.choice([1, 1, 1, 2])):
            label, variable = rng.choice(LABELS + HOSTILE[:4] * self.is_hostile), rng.choice(variables)
            parts += rng.choice([[label, [variable]]] * 4 + [[label], [[variable]]])
        case, width = rng.choice([str] * 9 + [str.lower]), rng.choice([0, 0, 6])
        text = lambda value: value.get("S") or value["N"].zfill(width)
        return lambda values: case(delimiter.join(p if isinstance(p, str) else text(values[p[0]]) for p in parts))

    def create(self, name):
        rng = self.rng
        delimiter = rng.choice("####:|")
        key = [(attribute, "S") for attribute in rng.choice([["pk", "sk"], ["PK", "SK"], ["pk"], ["userId", "at"]])]
        plain_type = rng.choice(["S"] * 8 + ["N", "B"])
        key[-1] = (key[-1][0], plain_type)
        projections = [{"ProjectionType": "ALL"}, {"ProjectionType": "KEYS_ONLY"},
                       {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["name", "price"]}]  # fmt: skip
        index_keys = [[("GSI1PK", "S"), ("GSI1SK", "S")], [("gsi2-pk", "S"), ("GSI1SK", "S")], [("team", "S"), ("rank", "N")],
                      [("lookup", "S")], key[::-1]]  # fmt: skip
        indexes = [(f"index-{at}", True, k, rng.choice(projections)) for at, k in enumerate(index_keys) if rng.random() < 0.4]
        if len(key) == 2 and rng.random() < 0.3:
            indexes.append(("local", False, [key[0], ("lsi1sk", "S")], rng.choice(projections)))
        discriminator, ttl = rng.choice([None, None, "type", "EntityType"]), rng.choice([None, "ttl"])
        # None is past, since the server deletes such items when it likes.
        ttls = rng.choice([[4 * 10**9], [4 * 10**9, 4 * 10**9 + 0.5], [4 * 10**12]])
        items = []
        for _ in range(rng.randrange(1, 5)):
            variables = {f"{word}_id": self.scalar() for word in rng.sample(self.words, 3)}
            kept = {variable: rng.choice([0, 1, 1, 0.7]) for variable in variables}
            fields, tag = self.fields(), rng.choice(self.words)
            shares = {a: rng.choice([0, 1, 1, 1, 0.5]) for index in indexes for a in index[2]} | dict.fromkeys(key, 1)
            templates = {attribute: self.template(list(variables), delimiter) for attribute in shares}
            for _ in range(rng.choice([1, 2, 8, 8])):
                values, draw = {variable: make() for variable, make in variables.items()}, rng.random()
                item = self.fill(fields) | {v: values[v] for v in values if rng.random() < kept[v]}
                for (attribute, kind), share in shares.items():
                    made = {"S": templates[attribute, kind](values), "N": str(rng.randrange(99)), "B": rng.randbytes(4)}
                    item |= {attribute: {kind: made[kind]}} if draw < share else {}
                item |= {discriminator: {"S": tag}} if discriminator else {}
                item |= {ttl: {"N": str(rng.choice(ttls))}} if ttl and rng.random() < 0.5 else {}
                item |= {"n" * 300: {"S": "long"}} if self.is_hostile and rng.random() < 0.02 else {}
                items.append(item)
        create(name, key, indexes, items, ttl)


for model in models:
    from_model(*model.split("=", 1))
here = Path(__file__).parent
from_mapper("electrodb", ["node", here / "../node/electro.mjs"], "gsi1", ["gsi1pk", "gsi1sk"])
from_mapper("pynamodb", [sys.executable, here / "pynamo.py"], "gsi2", ["gsi2pk", "joined"])
for seed in range(int(first_seed), int(last_seed) + 1):
    design = Design(seed)
    design.create(f"{'hostile' if design.is_hostile else 'random'}_{seed}")
